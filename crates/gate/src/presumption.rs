//! Checking a token in the transaction that acts on it, which saves a message a transaction of its own.
//!
//! A token that worked a moment ago is presumed to work still. Until a commit has found that to be so, its call can
//! read nothing, change nothing and answer nothing. If it never is, the request is taken again in the usual way.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use murre_base::db::Tx;
use murre_base::{Error, Result};
use parking_lot::Mutex;
use serde_json::Value;

use crate::accounts::Standing;
use crate::tokens::{self, Bearer, Proof};
use crate::{Caller, Credential, Events, Gate, Request, Surface};

/// The usual check also notes when a token was last used.
const LASTS: Duration = Duration::from_secs(10);
const TOKENS: usize = 1024;

/// The tokens that were checked lately.
#[derive(Default)]
pub(crate) struct Recent(Mutex<HashMap<Proof, (Instant, Caller)>>);

pub(crate) struct Presumption {
    proof: Proof,
    peer: IpAddr,
    bearer: Arc<Bearer>,
    is_confirmed: AtomicBool,
}

impl Presumption {
    pub fn confirm(&self, tx: &mut Tx) -> Result<Standing> {
        let found = tokens::look_up_and_lock(tx, &self.proof)?;
        let found = found.filter(|found| found.fault.is_none() && found.bearer == *self.bearer);
        let standing = found.ok_or_else(unconfirmed)?.standing;
        self.is_confirmed.store(true, Ordering::Release);
        Ok(standing)
    }

    pub fn is_open(&self) -> bool {
        !self.is_confirmed.load(Ordering::Acquire)
    }
}

/// No caller gets to see it.
pub(crate) fn unconfirmed() -> Error {
    Error::internal("the token has not been checked")
}

impl Gate {
    /// As [`identify`](Self::identify), for a caller that is given to [`call`](Self::call) and to nothing else.
    pub async fn identify_for_call(&self, credential: Credential<'_>, name: &str) -> Result<Caller> {
        let Credential { token, peer, surface } = credential;
        let commits_first = self.0.catalogue.get(name).is_some_and(|tool| tool.traits.commits_first);
        let Some(token) = token.filter(|_| commits_first && surface == Surface::Api) else {
            return self.identify(credential, name).await;
        };
        let proof = Proof::token(&self.key, token);
        let recent = self.0.recent.0.lock().get(&proof).filter(|(checked, _)| checked.elapsed() < LASTS).cloned();
        if let Some((_, caller)) = recent {
            self.count_request(&caller.bearer, name).await?;
            let presumption = Presumption { proof, peer, bearer: caller.bearer.clone(), is_confirmed: false.into() };
            return Ok(Caller { presumption: Some(Arc::new(presumption)), ..caller });
        }
        let caller = self.identify_by(Some(proof.clone()), peer, surface, name).await?;
        let mut recent = self.0.recent.0.lock();
        if recent.len() >= TOKENS {
            recent.clear();
        }
        recent.insert(proof, (Instant::now(), caller.clone()));
        Ok(caller)
    }

    /// Tries the request on the presumption, and again without it unless that was confirmed.
    pub(crate) async fn pass_presumed(
        &self,
        caller: Caller,
        presumption: &Presumption,
        mut request: Request,
    ) -> Result<Value> {
        // A repeat is answered from what is stored, with no commit.
        if request.idempotency_key.is_none() && request.hangup.is_none() {
            let events: Option<Arc<Events>> = request.events.take().map(Arc::new);
            let shared = || events.clone().map(|events| Box::new(move |event| events(event)) as Events);
            request.events = shared();
            let first = Request {
                arguments: request.arguments.clone(),
                events: shared(),
                payload: request.payload.clone(),
                ..Request::new(&request.name, Value::Null)
            };
            let result = self.pass(caller, first, None).await;
            if !presumption.is_open() {
                return result;
            }
        }
        Box::pin(self.pass_checked(presumption, request)).await
    }

    async fn pass_checked(&self, Presumption { proof, peer, .. }: &Presumption, request: Request) -> Result<Value> {
        self.0.recent.0.lock().remove(proof);
        let (bearer, granted) = self.authenticate(Some(proof.clone()), *peer, &request.name).await?;
        self.pass(Caller { bearer: Arc::new(bearer), granted, presumption: None }, request, None).await
    }
}
