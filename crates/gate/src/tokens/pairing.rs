//! Pairing: six digits that a phone trades for a `device` token.

use std::net::IpAddr;
use std::time::Duration;

use murre_base::secrets::Secret;
use murre_base::{AccountId, Error, Result, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Origin, Terms, admit_browser};
use crate::{Area, Context, Effect, Gate, Name, Operation, Spec};

/// Limit: A pairing code lasts.
const LASTS: Duration = Duration::from_secs(120);
const GUESSES: u32 = 5;
const PAIR: &str = "account/pair";

/// Makes a code that pairs one phone or browser, for chat, the inbox and approvals. It works once, for two minutes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pair {}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Pairing {
    /// Six digits, to type at `/pair`.
    code: Secret,
    link: Secret,
    expires: Time,
}

impl Operation for Pair {
    const SPEC: Spec = Spec::api(PAIR, Effect::Local, Area::Account);
    type Output = Pairing;

    async fn call(self, _: &(), cx: &Context) -> Result<Pairing> {
        let gate = cx.gate().clone();
        cx.commit(move |tx, account| {
            let expires = tx.now() + LASTS;
            tx.execute("DELETE FROM pairings WHERE account = $1 OR expires <= $2", &[account, &tx.now()])?;
            loop {
                let code = format!("{:06}", rand::random_range(0..1_000_000));
                let sql = "INSERT INTO pairings VALUES ($1, $2, $3, 0) ON CONFLICT DO NOTHING";
                if tx.execute(sql, &[&gate.key.sign(&["pairing", &code]), account, &expires])? > 0 {
                    return Ok(Pairing {
                        link: Secret::new(gate.link(&format!("pair#{code}"))),
                        code: Secret::new(code),
                        expires,
                    });
                }
            }
        })
        .await
    }
}

impl Gate {
    /// A guess names no account, so a wrong one counts against every open code.
    pub async fn pair(&self, typed: &str, peer: IpAddr, browser: Name) -> Result<Secret> {
        let code: String = typed.chars().filter(|c| !c.is_whitespace() && *c != '-').collect();
        if code.len() != 6 || !code.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(Error::invalid("the code has six digits"));
        }
        self.0.rates.check_failures(peer, self.db.now())?;
        let gate = self.clone();
        let paired = self.db.write(move |tx| {
            // Counting first locks the rows, so guesses that come together are still counted one by one.
            let now = tx.now();
            let sql = "UPDATE pairings SET guesses = guesses + 1 WHERE expires > $1 RETURNING hash, account, guesses";
            let (open, hash) = (tx.all::<(String, AccountId, u32)>(sql, &[&now])?, gate.key.sign(&["pairing", &code]));
            let Some((_, account, _)) = open.into_iter().find(|it| it.0 == hash && it.2 <= GUESSES) else {
                return Ok(None);
            };
            tx.execute("DELETE FROM pairings WHERE hash = $1", &[&hash])?;
            tx.execute("UPDATE pairings SET guesses = guesses - 1 WHERE guesses > 0", &[])?;
            admit_browser(&gate, tx, &account, Terms::browser(browser, Origin::Pairing, now), PAIR, peer).map(Some)
        });
        match paired.await? {
            Some(token) => Ok(token),
            None => {
                Err(self.turn_away(peer, PAIR, None, "the code is wrong, used or expired").await.hint("make a new one"))
            }
        }
    }
}
