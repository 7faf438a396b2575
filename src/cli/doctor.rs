//! `murre doctor`: what is wrong with an instance, and how to mend it.

use murre_base::{Kind, Result};
use serde_json::{Value, json};

use super::api::Api;
use super::{Exit, say};

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub async fn run(api: &Api) -> Result<Exit> {
    let (status, mut faults) = (api.call::<Value>("mail/status", &json!({})).await?, Vec::new());
    let phone: Value = api.call("phone/status", &json!({})).await?;
    faults.extend(
        items(&phone["faults"])
            .chain(items(&phone["channels"]).map(|it| &it["fault"]))
            .filter_map(Value::as_str)
            .map(String::from),
    );
    phone["twilio_webhook"].as_str().inspect(|url| say(format_args!("Twilio must post incoming messages to {url}")));
    let (computer, ssh): (Value, Value) =
        (api.call("computer/status", &json!({})).await?, api.call("computer/keys", &json!({})).await?);
    match computer["fault"].as_str() {
        None => say("The sandbox works."),
        Some(_) if computer["off"] == true => say("The shell is turned off."),
        Some(fault) => faults.push(format!("{fault}; to do without a shell, set MURRE_NO_SHELL=true")),
    }
    if computer["hides_data"] == false {
        say("MCP servers' programs can read the data folder, since bubblewrap does not work here.");
    }
    for listener in [&status, &phone["xmpp"], &ssh].into_iter().flat_map(|it| items(&it["listeners"])) {
        match listener["fault"].as_str() {
            Some(fault) => faults.push(fault.to_owned()),
            None => say(format_args!("{} listens on {}.", text(&listener["protocol"]), text(&listener["address"]))),
        }
    }
    match api.call::<Value>("mail/dns", &json!({})).await {
        Ok(dns) => {
            say("Set these DNS records. Murre cannot see whether they, or its ports, work from outside.");
            items(&dns["records"]).for_each(|record| say(zone_line(record)));
            faults.extend((status["relay"] == false).then(|| "mail cannot leave; set MAIL_RELAY".into()));
            faults.extend(status["waiting"]["fault"].as_str().map(|fault| format!("mail waits to be sent: {fault}")));
        }
        Err(error) if error.kind == Kind::Conflict => say(format_args!("Mail: {}.", error.with_hint())),
        Err(error) => return Err(error),
    }
    faults.iter().for_each(|fault| say(format_args!("Problem: {fault}")));
    Ok(if faults.is_empty() { Exit::Done } else { Exit::Failed })
}

/// As in a zone file, where a text is in pieces of at most 255 bytes.
fn zone_line(record: &Value) -> String {
    let [name, kind, value, note] = ["name", "type", "value", "note"].map(|field| text(&record[field]));
    let pieces = value.as_bytes().chunks(255).map(|piece| format!("\"{}\"", String::from_utf8_lossy(piece)));
    let value = if kind == "TXT" { pieces.collect::<Vec<_>>().join(" ") } else { value.into() };
    format!("; {note}\n{name}. IN {kind} {value}")
}
