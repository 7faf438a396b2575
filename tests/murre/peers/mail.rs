//! Mail with swaks, dkimpy, mbsync, Python's own clients, and Dovecot.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use murre_testkit::mail::{Dns, Ending, Relay, Signer};
use murre_testkit::{Lines, until};

use super::*;
use crate::mail::triggers::runs;
use crate::mail::{AGENT, ME, MailInstance, OWN, holds, message};
use crate::services::line;

async fn python(murre: &Murre, words: &[&str], input: &str) -> String {
    run(murre, "python", &[&[peer("post.py").to_str().unwrap()], words].concat(), input).await
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn swaks_sends_a_signed_message_and_dkimpy_accepts_the_answers_signature() {
    let mut office = MailInstance::prepare().await;
    let from = "me@far.test";
    with_certificate(&mut office).await;
    office.boot().await;
    office.link(from).await;
    run(&office, "openssl", &["genrsa", "-traditional", "-out", "dkim.pem", "2048"], "").await;
    let public = run(&office, "openssl", &["rsa", "-in", "dkim.pem", "-pubout"], "").await;
    let public: String = public.lines().filter(|line| !line.starts_with('-')).collect();
    for domain in ["far.test", "thief.test"] {
        office.dns.set(&format!("test._domainkey.{domain}"), &format!("v=DKIM1; p={public}"));
    }
    let server = office.address("smtp").await;
    let swaks = ["--server", &server, "--tls", "--ehlo", "far.test", "--from", from, "--to", AGENT, "--data", "-"];
    let sign = async |domain, to, fields| {
        python(&office, &["sign", "dkim.pem", domain], &message(from, to, fields, "say Blå  and\ttrue. ")).await
    };
    for forged in [
        message(from, AGENT, "", "say unsigned"),
        sign("thief.test", AGENT, "").await,
        sign("far.test", AGENT, "").await.replace("true", "false"),
        sign("far.test", "thief@thief.test", "").await,
        format!("Subject: say other\r\n{}", sign("far.test", AGENT, "").await),
    ] {
        run(&office, "swaks", &swaks, &forged).await;
    }
    assert!(office.threads().await.len() == 5 && office.model.requests().is_empty());

    run(&office, "swaks", &swaks, &sign("far.test", AGENT, "Message-ID: <signed@far.test>\n").await).await;
    let answer = office.relay.take().await;
    let key = office.ok("mail/dns", json!({})).await["records"][2].take();
    assert_eq!(["In-Reply-To", "References"].map(|it| answer.field(it)), ["<signed@far.test>"; 2]);
    let verify = ["verify", text(&key["name"]), text(&key["value"])];
    assert_eq!(python(&office, &verify, &answer.raw).await, "True\n");
    assert_eq!(python(&office, &verify, &answer.raw.replace("Re: Hello", "Re: Bye")).await, "False\n");
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn mbsync_and_imaplib_sync_over_tls_and_fetch_nothing_twice_after_a_restart() {
    let mut office = MailInstance::prepare().await;
    with_certificate(office.set("MAIL_SUBMISSION_LISTEN", "tls://127.0.0.1:0")).await;
    let mut office = office.open().await;
    let token = office.token(&["protocol:mail"]).await;
    let inbox = office.home.path().join("mail/INBOX");
    fs::create_dir(office.home.path().join("mail")).unwrap();
    let port = async |office: &MailInstance, protocol| office.address(protocol).await.replace("127.0.0.1:", "");
    let sync = async |office: &MailInstance, after| {
        let port = port(office, "imap").await;
        let far = format!(
            "IMAPStore far\nHost localhost\nPort {port}\nUser {OWN}\nPass {token}\nSSLType STARTTLS\nAuthMechs LOGIN\nCertificateFile cert.pem"
        );
        let near = "MaildirStore near\nPath mail/\nInbox mail/INBOX\nSubFolders Verbatim";
        let channel = "Channel all\nFar :far:\nNear :near:\nPatterns *\nCreate Both\nExpunge Both\nSyncState *";
        fs::write(office.home.path().join(".mbsyncrc"), [&far, near, channel, ""].join("\n\n")).unwrap();
        let said = run(office, "mbsync", &["--all", "--debug-net"], "").await;
        (
            said.matches("BODY.PEEK[]").count(),
            python(office, &["sync", &port, "cert.pem", OWN, &token, after], "").await,
        )
    };
    office.write(ME, OWN, "Subject: First\n", "One").await;
    office.ask("say Second").await;
    let (fetched, listed) = sync(&office, "0").await;
    let (validity, listed) = listed.split_once('\n').unwrap();
    assert_eq!((fetched, listed), (3, "1 Subject: First\n2 Subject: say Second\n"));

    office.crash().await;
    assert_eq!(sync(&office, "2").await, (0, format!("{validity}\n")));
    for file in fs::read_dir(inbox.join("new")).unwrap().map(Result::unwrap) {
        fs::rename(file.path(), inbox.join("cur").join(file.file_name().into_string().unwrap() + "S")).unwrap();
    }
    fs::write(office.home.path().join("mail/Drafts/new/1"), "Subject: Mine\n\nA draft\n").unwrap();
    office.write(ME, OWN, "Subject: Third\n", "Three").await;
    assert_eq!(sync(&office, "2").await, (1, format!("{validity}\n3 Subject: Third\n")));
    assert_eq!(column(&office.threads().await.into(), "unread"), ["true", "false", "false"]);
    assert_eq!(office.ok("mail/list", json!({ "folder": "Drafts" })).await["mails"][0]["subject"], "Mine");

    python(
        &office,
        &["submit", &port(&office, "submission").await, "cert.pem", OWN, &token, ME],
        &message(OWN, ME, "", "Out"),
    )
    .await;
    assert_eq!(office.relay.take().await.text(), "Out");
}

/// With the mailbox of [`ME`]. It lasts as long as what is returned beside its address.
async fn dovecot(murre: &Murre) -> (String, (impl Sized + use<>, tempfile::TempDir)) {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
    let path = folder.path().display();
    let address = free_address();
    let me = (run(murre, "id", &["-un"], "").await, run(murre, "id", &["-gn"], "").await);
    let (user, group) = if me.0.trim() == "root" { ("nobody", "nogroup") } else { (me.0.trim(), me.1.trim()) };
    let port = address.port();
    let password = Relay::PASSWORD;
    fs::write(folder.path().join("users"), format!("{ME}:{{PLAIN}}{password}\n")).unwrap();
    let by_version = match run(murre, "dovecot", &["--version"], "").await.starts_with("2.3") {
        true => format!(
            "mail_location = maildir:~/mail\npassdb {{\ndriver = passwd-file\nargs = {path}/users\n}}
             userdb {{\ndriver = static\nargs = uid={user} gid={group} home={path}/home\n}}"
        ),
        false => format!(
            "dovecot_config_version = 2.4.0\ndovecot_storage_version = 2.4.0\nmail_driver = maildir\nmail_path = ~/mail
             passdb passwd-file {{\npasswd_file_path = {path}/users\n}}
             userdb static {{\nfields {{\nuid = {user}\ngid = {group}\nhome = {path}/home\n}}\n}}"
        ),
    };
    let config = format!(
        "{by_version}\nprotocols = imap\nlisten = 127.0.0.1\nssl = no\nbase_dir = {path}/run\nstate_dir = {path}/state
         log_path = {path}/log\ndefault_login_user = {user}\ndefault_internal_user = {user}\ndefault_internal_group = {group}
         first_valid_uid = 1\nauth_failure_delay = 0\nservice anvil {{\nchroot =\n}}
         service imap-login {{\nchroot =\ninet_listener imap {{\nport = {port}\n}}\n}}
         namespace inbox {{\ninbox = yes\nmailbox Sendt {{\nauto = create\nspecial_use = \\Sent\n}}
         mailbox Papirkurv {{\nauto = create\nspecial_use = \\Trash\n}}\n}}\n"
    );
    fs::write(folder.path().join("config"), config).unwrap();
    let process = murre.program("dovecot".as_ref(), &["-F", "-c", &format!("{path}/config")]).spawn().unwrap();
    until("Dovecot listens", async || std::net::TcpStream::connect(address).is_ok()).await;
    (address.to_string(), (process, folder))
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn in_a_mailbox_on_dovecot_an_agent_finds_a_message_and_its_reply_waits_and_goes_out_once() {
    let mut murre = start().await;
    let relay = Relay::start().await;
    let (address, _dovecot) = dovecot(&murre).await;
    let mut imap = Lines::to(&address).await;
    holds(&imap.imap(&format!("LOGIN {ME} \"{}\"", Relay::PASSWORD)).await, "t OK");
    imap.imap("CREATE Entw&APw-rfe").await;
    for (folder, raw) in [
        (
            "INBOX",
            message(
                "shop@shop.test",
                ME,
                "Message-ID: <bill@shop.test>\nSubject: Invoice\nContent-Type: text/plain; charset=utf-8\n",
                "Blåbær",
            ),
        ),
        ("INBOX", message("news@shop.test", ME, "", "Other")),
        ("Sendt", message(ME, "shop@shop.test", "", "An order")),
    ] {
        holds(&imap.imap(&format!("APPEND {folder} {{{}+}}\r\n{raw}", raw.len())).await, "t OK");
    }
    let login = json!({ "address": ME, "password": Relay::PASSWORD, "imap": address, "smtp": relay.address, "name": "The Office" });
    murre.ok("mail/connect", login).await;
    assert!(!murre.database.dump().contains(Relay::PASSWORD));

    let found = murre.ask(&line("mail_search", json!({ "query": "blåbær" }))).await;
    let page: Value = text(&found["text"]).parse().unwrap();
    assert_eq!(column(&page["mails"], "subject"), ["Invoice"]);
    assert_holds(&page["folders"], "Entwürfe");
    let id = &page["mails"][0]["id"];
    assert_eq!(murre.ok("mail/read", json!({ "id": id })).await["text"], "Blåbær");
    let reply = line("mail_reply", json!({ "id": id, "to": ["shop@shop.test"], "text": "Paid" }));
    let run = murre.ask_with(&reply, json!({ "thread": found["thread"] })).await;
    assert_eq!(murre.ok("approval/get", json!({ "id": run["approval"] })).await["effect"], "write");
    murre.crash().await;
    assert!(relay.is_empty());
    assert_holds(&murre.decide(&run, "allow").await["text"], r#""status":"sent"}"#);
    let sent = relay.take().await;
    assert_eq!([sent.field("From"), sent.field("In-Reply-To")], ["\"The Office\" <me@home.test>", "<bill@shop.test>"]);

    relay.next(Ending::Hangup);
    let run = murre.decide(&murre.ask(&reply).await, "allow").await;
    assert_eq!(murre.ok("approval/get", json!({ "id": run["approval"] })).await["kind"], "unknown_outcome");
    relay.take().await;
    murre.crash().await;
    assert_eq!(murre.decide(&run, "happened").await["status"], "done");
    murre
        .post("mail/send", json!({ "to": ["shop@shop.test", "nobody@shop.test"], "subject": "", "text": "Hi" }))
        .await
        .is_refused("upstream_error", "nothing was sent");
    assert!(relay.is_empty());

    murre.ok("mail/draft", json!({ "id": id, "text": "Later" })).await;
    for (folder, counts) in [("INBOX", "MESSAGES 2 UNSEEN 2"), ("Sendt", "MESSAGES 2"), ("Drafts", "MESSAGES 1")] {
        holds(&imap.imap(&format!("STATUS {folder} (MESSAGES UNSEEN)")).await, counts);
    }
    murre.ok("mail/disconnect", json!({ "address": ME })).await;
    murre.post("mail/read", json!({ "id": id })).await.is_refused("not_found", "mail");
}

async fn connect_to_dovecot(murre: &Murre, relay: &Relay) -> (String, (impl Sized + use<>, tempfile::TempDir)) {
    let (address, dovecot) = dovecot(murre).await;
    let login = json!({ "address": ME, "password": Relay::PASSWORD, "imap": address, "smtp": relay.address });
    murre.ok("mail/connect", login).await;
    (address, dovecot)
}

async fn sign_in_to_dovecot(address: &str) -> Lines {
    let mut imap = Lines::to(address).await;
    holds(&imap.imap(&format!("LOGIN {ME} \"{}\"", Relay::PASSWORD)).await, "t OK");
    imap
}

/// It arrives in March 2025, by UTC.
async fn arrive(imap: &mut Lines, (day, time): (u8, &str), raw: &str) {
    let command = format!("APPEND INBOX \"{day:02}-Mar-2025 {time}:00 +0000\" {{{}+}}\r\n{raw}", raw.len());
    holds(&imap.imap(&command).await, "t OK");
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn on_dovecot_mail_is_found_by_date_marked_moved_and_archived() {
    let murre = start().await;
    let relay = Relay::start().await;
    let (address, _dovecot) = connect_to_dovecot(&murre, &relay).await;
    let mut imap = sign_in_to_dovecot(&address).await;
    imap.imap("CREATE B&AOU-ter").await;
    for day in 1..=3 {
        arrive(&mut imap, (day, "09:00"), &message("shop@shop.test", ME, &format!("Subject: Ferry {day}\n"), "Hi"))
            .await;
    }
    let find = async |since| murre.ok("mail/search", json!({ "query": "ferry", "since": since })).await["mails"].take();
    assert_eq!(column(&find("2025-03-02T09:30Z").await, "subject"), ["Ferry 3"]);
    let ids = column(&find("2025-03-01").await, "id");

    murre.ok("mail/mark", json!({ "ids": ids[..2], "read": true, "flagged": true })).await;
    murre.ok("mail/mark", json!({ "ids": [ids[1]], "flagged": false })).await;
    let found = find("").await;
    assert_eq!(column(&found, "unread"), ["false", "false", "true"]);
    assert_eq!([&found[0]["flagged"], &found[1]["flagged"]], [&json!(true), &Value::Null]);

    murre.ok("mail/archive", json!({ "ids": [ids[0]] })).await;
    murre.post("mail/archive", json!({ "ids": ids })).await.is_refused("not_found", &ids[0]);
    murre.ok("mail/move", json!({ "ids": [ids[1]], "folder": "båter" })).await;
    murre
        .post("mail/move", json!({ "ids": [ids[2]], "folder": "Papirkurv" }))
        .await
        .is_refused("invalid_arguments", "empties");
    murre.ok("mail/move", json!({ "ids": [ids[2]], "folder": "Trash" })).await;
    murre.ok("files/put", json!({ "path": "plan.txt", "text": "Gale" })).await;
    for _ in 0..2 {
        murre.ok("mail/draft", json!({ "subject": "Plan", "text": "Here", "attachments": ["plan.txt"] })).await;
    }
    for (folder, count) in [("INBOX", 0), ("Archive", 1), ("B&AOU-ter", 1), ("Papirkurv", 1), ("Drafts", 1)] {
        holds(&imap.imap(&format!("STATUS {folder} (MESSAGES)")).await, &format!("MESSAGES {count}"));
    }
    imap.imap("EXAMINE Drafts").await;
    holds(&imap.imap("FETCH 1 (BINARY.PEEK[2])").await, "Gale");
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn on_dovecot_each_new_mail_has_one_run_through_a_crash_and_a_renumbering() {
    let mut murre = prepare().await;
    let dns = Dns::start().await;
    let signer = Signer::new(&dns, "shop.test");
    murre.set("MAIL_DNS", &dns.address).set("MURRE_SECRET_KEY", "7".repeat(64)).set_clock("2025-03-02T09:00:00Z");
    murre.boot().await;
    let relay = Relay::start().await;
    let (address, dovecot) = connect_to_dovecot(&murre, &relay).await;
    let mut imap = sign_in_to_dovecot(&address).await;
    let from_shop = |text| message("new@shop.test", ME, "", text);
    let old = from_shop("Before the trigger");
    arrive(&mut imap, (2, "08:00"), &old).await;
    let rule =
        json!({ "agent": "assistant", "tool": "mail/send", "targets": { "to": ["sender"] }, "sources": ["mail"] });
    murre.ok("approval/remember", rule).await;
    let answer = line("mail_send", json!({ "to": ["new@shop.test"], "subject": "Thanks", "text": "Received" }));
    murre.ok("mail/add_trigger", json!({ "prompt": answer, "from": ["shop.test"] })).await;

    let signed = signer.sign(&from_shop("Signed"));
    let unsigned = from_shop("Unsigned");
    for raw in [&signed, &message("a@far.test", ME, "", "Other"), &unsigned] {
        arrive(&mut imap, (2, "09:05"), raw).await;
    }
    murre.set_clock("2025-03-02T09:10:00Z");
    let statuses = column(&runs(&murre, 2).await.into(), "status");
    assert!(statuses.contains(&"done".into()) && statuses.contains(&"waiting".into()), "{statuses:?}");
    let sent = relay.take().await;

    // The inbox is made anew with the same mail, as after a move to another server. Murre's own answer is among it.
    murre.kill().await;
    let validity = imap.imap("STATUS INBOX (UIDVALIDITY)").await;
    holds(&imap.imap("LOGOUT").await, "t OK");
    let maildir = dovecot.1.path().join("home/mail");
    for file in fs::read_dir(&maildir).unwrap().map(|entry| entry.unwrap().path()) {
        if file.ends_with("cur") || file.ends_with("new") {
            fs::read_dir(&file).unwrap().for_each(|mail| fs::remove_file(mail.unwrap().path()).unwrap());
        } else if ["dovecot-uidlist", "dovecot.index", "dovecot.list.index"]
            .iter()
            .any(|name| file.file_name().unwrap().to_string_lossy().starts_with(name))
        {
            fs::remove_file(file).unwrap();
        }
    }
    let mut imap = sign_in_to_dovecot(&address).await;
    let number = |status: &str| status.split_once("(UIDVALIDITY ").unwrap().1.split(')').next().unwrap().to_owned();
    assert_ne!(number(&imap.imap("STATUS INBOX (UIDVALIDITY)").await), number(&validity));
    arrive(&mut imap, (2, "08:00"), &old).await;
    for raw in [&signed, &unsigned, &sent.raw.replacen(ME, "new@shop.test", 1), &from_shop("While Murre was down")] {
        arrive(&mut imap, (2, "09:05"), raw).await;
    }
    murre.set_clock("2025-03-02T09:20:00Z");
    let mut second = murre.another();
    if murre.database.url().is_some() {
        tokio::join!(murre.boot(), second.boot());
    } else {
        murre.boot().await;
    }
    until("the last mail has a run", async || {
        json!(murre.model.requests()).to_string().contains("While Murre was down")
    })
    .await;
    runs(&murre, 3).await;
    assert!(relay.is_empty());

    murre.ok("mail/disconnect", json!({ "address": ME })).await;
    murre.set_clock("2025-03-02T09:30:00Z");
    until("it is off", async || murre.ok("mail/triggers", json!({})).await["triggers"][0]["on"] == false).await;
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn on_dovecot_the_mail_since_a_backup_waits_after_a_restore() {
    let mut murre = prepare().await;
    murre.set_clock("2025-03-02T09:00:00Z");
    murre.boot().await;
    let relay = Relay::start().await;
    let (address, _dovecot) = connect_to_dovecot(&murre, &relay).await;
    let mut imap = sign_in_to_dovecot(&address).await;
    murre.ok("mail/add_trigger", json!({ "prompt": "say It came" })).await;
    murre.operator(&["backup", "one.backup"]).await.is(0, "");
    murre.stop().await;
    arrive(&mut imap, (2, "09:05"), &message("a@shop.test", ME, "", "Before the restore")).await;
    arrive(&mut imap, (2, "09:15"), &message("a@shop.test", ME, "", "After the restore")).await;
    murre.set_clock("2025-03-02T09:10:00Z");
    murre.operator(&["restore", "one.backup", "--replace"]).await.is(0, "murre account held");
    murre.boot().await;
    runs(&murre, 1).await;
    assert!(!json!(murre.model.requests()).to_string().contains("Before the restore"));
    murre.ok("account/release_held", json!({ "all": true })).await;
    runs(&murre, 2).await;
    assert_holds(&json!(murre.model.requests()), "Before the restore");
}
