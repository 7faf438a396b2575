//! Accepting a message: the one transaction that puts it on disk, in its thread's queue.

use murre_base::db::{Conn, Json, Tx};
use murre_base::text::quote;
use murre_base::{AccountId, Error, Kind, Result, RunId, ThreadId, traces};
use murre_gate::accounts::Standing;
use murre_gate::approvals::{self, Answer, ApprovalId};
use murre_gate::tokens::TokenId;
use murre_gate::{Context, Gate, Level, Name, Outsider, Source, Sources, accounts};

use super::journal::Journal;
use super::{Run, Status, UNFINISHED, wake};
use crate::agents::{self, Agent};
use crate::fold::files::File;
use crate::fold::{Background, Event, Lineage, RoomRound, Speaker};
use crate::rooms::{self, Room};
use crate::threads::model::{self, ModelChoice};
use crate::threads::{self, Author, NewThread, StartedBy, Thread, ThreadState, Viewer};
use crate::{Runtime, voice};

/// Limit: A prompt.
const PROMPT_CHARS: usize = 100_000;
/// Limit: Messages that queue in a thread.
const QUEUED_IN_A_THREAD: usize = 100;

pub struct Message {
    pub run: RunId,
    pub thread: ThreadId,
    pub is_new_thread: bool,
    pub prompt: String,
    /// All of the prompt is its sender's own words.
    pub is_senders: bool,
    pub files: Vec<File>,
    /// Of what is not the person's own in the prompt and the files. Files with none are uploads.
    pub sources: Sources,
    pub agent: Option<Name>,
    pub room: Option<Name>,
    pub model: Option<ModelChoice>,
    pub caller: Option<Outsider>,
    pub sender: Sender,
}

pub struct Sender {
    pub viewer: Viewer,
    pub token: TokenId,
    pub label: String,
    pub only_agents: Option<Vec<Name>>,
    /// The person, at one of their own devices or linked addresses.
    pub is_owner: bool,
    /// The one that their token was made for.
    pub caller: Option<Outsider>,
}

impl Sender {
    pub fn of(cx: &Context) -> Result<Self> {
        let bearer = cx.bearer()?;
        let token = bearer.token.clone();
        let caller = bearer.caller.clone();
        Ok(Self {
            viewer: Viewer::of(cx),
            token,
            label: bearer.label(),
            only_agents: cx.only_agents(),
            is_owner: cx.is_owner(),
            caller,
        })
    }

    /// The outside caller of a message to `to`, if it has one.
    pub fn caller_for(&self, to: &Addressee, stated: Option<Outsider>) -> Result<Option<Outsider>> {
        match (&self.caller, stated) {
            (Some(own), Some(stated)) if *own != stated => {
                Err(Error::forbidden("this token was made for one caller, and cannot state another")
                    .hint("leave `caller` out"))
            }
            (None, None) if to.agent.public && to.room.is_none() && !self.is_owner => {
                let id = if self.token.as_str().is_empty() { &self.label } else { self.token.as_str() };
                Ok(Some(Outsider::anonymous(id)))
            }
            (own, stated) => Ok(stated.or_else(|| own.clone())),
        }
    }
}

pub fn check_prompt(prompt: &str) -> Result<()> {
    if prompt.len() > PROMPT_CHARS && prompt.chars().count() > PROMPT_CHARS {
        Err(Error::new(Kind::TooLarge, "the prompt has more than 100,000 characters").hint("send it in parts"))
    } else if prompt.trim().is_empty() {
        Err(Error::invalid("the prompt is empty").hint("say what the agent should do"))
    } else {
        Ok(())
    }
}

/// A message that is stored. Its thread's job is still to be queued.
pub struct Stored {
    pub journal: Journal,
    /// If the message began it.
    pub new_thread: Option<Thread>,
}

pub fn accept(runtime: &Runtime, gate: &Gate, tx: &mut Tx, message: Message) -> Result<Run> {
    let standing = accounts::standing(tx, &message.sender.viewer.account)?;
    let Journal { account, run, .. } = store(runtime, gate, tx, &standing, message)?.journal;
    wake(gate, tx, &account, &run.thread).map(|()| run)
}

pub fn store(runtime: &Runtime, gate: &Gate, tx: &mut Tx, standing: &Standing, message: Message) -> Result<Stored> {
    let Message {
        run,
        thread,
        is_new_thread,
        prompt,
        is_senders,
        mut files,
        mut sources,
        agent: named,
        room,
        model: choice,
        caller,
        sender,
    } = message;
    let account = &sender.viewer.account;
    let Standing { held, revision, .. } = *standing;
    gate.jobs.admit(tx, account, held)?;
    let existing = if is_new_thread { None } else { Some(sender.viewer.lock(tx, &thread)?) };
    let get = |conn: &mut Conn, name: &str| runtime.agents.get(conn, (account, revision), name);
    let only = sender.only_agents.as_deref();
    let addressee = Addressee::find_by(get, tx, account, (named.clone(), room), existing.as_ref(), only)?;
    let caller = sender.caller_for(&addressee, caller)?;
    if existing.as_ref().is_some_and(|existing| existing.caller != caller) {
        return Err(Error::missing("thread", &thread));
    }
    let picked = match choice {
        Some(choice) => choice.checked(runtime, tx, account, &addressee.agent, addressee.room.is_some())?,
        None => existing.as_ref().and_then(|existing| existing.model_for(&addressee.agent.name)),
    };
    let backend = runtime.models.find(picked.as_deref().or(addressee.agent.model.as_deref()))?;
    gate.oversight(tx, account, revision)?.check_model(backend.name())?;
    runtime.billing.check_credit(tx, account, backend.name())?;
    let (agent, round) = addressee.first_to_speak(named, &prompt);
    let mut new_thread = None;
    let (place, ahead) = match &existing {
        None => {
            let room = round.as_ref().map(|it| &it.room);
            let begun_by = StartedBy::Token(&sender.token);
            let opening = NewThread { id: &thread, agent: &agent, room, caller: &caller, begun_by, about: &prompt };
            new_thread = Some(threads::begin_with_message(tx, account, opening, (&run, &files))?);
            (1, 0)
        }
        Some(existing) => {
            if existing.agent != agent {
                threads::hand_to(tx, &thread, &agent)?;
            }
            if existing.state == ThreadState::Closed {
                threads::set_state(tx, &thread, ThreadState::Open)?;
            }
            if existing.title.is_empty() {
                threads::set_title(tx, &thread, &prompt)?;
            }
            (next_place(tx, &thread)?, join_queue(gate, tx, &sender, &thread, caller.is_none())?)
        }
    };
    if picked.is_some() || existing.as_ref().is_some_and(|existing| existing.model.is_some()) {
        model::set(tx, &thread, picked.as_deref())?;
    }
    // Murre cannot tell who wrote a file.
    let is_spoken = |file: &File| file.recording().is_some_and(|recording| recording.is_senders);
    if !files.iter().all(is_spoken) && sources.is_empty() {
        sources = Source::untrusted(Source::UPLOAD).into();
    }
    if let Some(new) = &mut new_thread {
        new.model = picked;
        threads::add_to_known(tx, &thread, &mut new.sources, &sources)?;
    } else if let Some(mut existing) = existing {
        threads::add_to_known(tx, &thread, &mut existing.sources, &sources)?;
        if existing.caller.is_none() {
            files.extend(threads::received_lately(tx, &thread)?);
        }
        threads::post(tx, account, (&thread, &run), Author::User(&files), &prompt)?;
    }
    let is_persons = is_senders && caller.is_none();
    let status = if held || ahead > 0 { Status::Queued } else { Status::Running };
    let new = NewRun {
        id: run,
        thread,
        place,
        agent,
        status,
        prompt,
        is_persons,
        files,
        lineage: None,
        background: None,
        round,
    };
    Ok(Stored { journal: new.open_journal(gate, tx, account, &sender.label)?, new_thread })
}

/// In a thread that is locked. Place 1 is for a run that begins its thread, and so has no history to look for.
pub fn next_place(conn: &mut Conn, thread: &ThreadId) -> Result<u32> {
    conn.one("SELECT COALESCE(MAX(place), 1) + 1 FROM runs WHERE thread = $1", &[thread])
}

/// Whom a message or a new thread is for. In a room, `agent` is a member.
pub struct Addressee {
    pub agent: Agent,
    pub room: Option<Room>,
}

impl Addressee {
    /// `only` is the agents that the token may ask, if not all.
    pub fn find(
        conn: &mut Conn,
        account: &AccountId,
        named: (Option<Name>, Option<Name>),
        thread: Option<&Thread>,
        only: Option<&[Name]>,
    ) -> Result<Self> {
        Self::find_by(|conn, name| agents::get(conn, account, name), conn, account, named, thread, only)
    }

    fn find_by(
        get: impl FnOnce(&mut Conn, &str) -> Result<Agent>,
        conn: &mut Conn,
        account: &AccountId,
        (agent, room): (Option<Name>, Option<Name>),
        thread: Option<&Thread>,
        only: Option<&[Name]>,
    ) -> Result<Self> {
        let room = match (thread, room) {
            (Some(thread), Some(room)) if thread.room.as_ref() != Some(&room) => {
                return Err(Error::conflict(format!("the thread is not one of the room {}", quote(&room)))
                    .hint("leave out `thread`, or `room`"));
            }
            (_, Some(_)) if agent.is_some() => {
                return Err(Error::invalid("give an `agent` or a `room`, not both").hint("in a room, write @NAME"));
            }
            (thread, room) => room.or_else(|| thread?.room.clone()),
        };
        if let Some(name) = room {
            if only.is_some() {
                return Err(Error::forbidden("this token cannot ask a room"));
            }
            let room = rooms::get(conn, account, &name)?;
            let member = room.members.iter().find(|member| agent.as_ref().is_none_or(|agent| agent == *member));
            let member =
                member.ok_or_else(|| Error::invalid(format!("that agent is not in the room {}", quote(&name))))?;
            return Ok(Self { agent: get(conn, member)?, room: Some(room) });
        }
        let usual = thread.map(|thread| &thread.agent).or(only.and_then(<[_]>::first));
        let name = agent.as_ref().or(usual).map_or(agents::ASSISTANT, |name| name);
        if only.is_some_and(|only| !only.iter().any(|allowed| **allowed == *name)) {
            return Err(Error::forbidden(format!("this token cannot ask agent {}", quote(name))));
        }
        Ok(Self { agent: get(conn, name)?, room: None })
    }

    /// In a room, also who follows: the member that was `named`, or those whom the prompt calls on.
    pub fn first_to_speak(self, named: Option<Name>, prompt: &str) -> (Name, Option<RoomRound>) {
        let round = self.room.map(|room| {
            let responders = named.map_or_else(|| room.responders(prompt), |named| vec![named]);
            let speakers = responders.into_iter().map(|agent| Speaker { agent, ceiling: Level::Full }).collect();
            RoomRound { room: room.name, speakers, handoffs: 0 }
        });
        let first = round.as_ref().and_then(|it| it.speakers.first());
        (first.map_or(self.agent.name, |first| first.agent.clone()), round)
    }
}

/// A new run, in a thread that is locked or new.
pub struct NewRun {
    pub id: RunId,
    pub thread: ThreadId,
    pub place: u32,
    pub agent: Name,
    pub status: Status,
    pub prompt: String,
    /// See [`Event::Accepted`].
    pub is_persons: bool,
    pub files: Vec<File>,
    pub lineage: Option<Lineage>,
    pub background: Option<Background>,
    pub round: Option<RoomRound>,
}

impl NewRun {
    pub fn store(self, gate: &Gate, tx: &mut Tx, account: &AccountId, begun_by: &str) -> Result<Run> {
        threads::post(tx, account, (&self.thread, &self.id), Author::User(&self.files), &self.prompt)?;
        let run = self.open_journal(gate, tx, account, begun_by)?.run;
        wake(gate, tx, account, &run.thread).map(|()| run)
    }

    fn open_journal(self, gate: &Gate, tx: &mut Tx, account: &AccountId, begun_by: &str) -> Result<Journal> {
        let Self { id: run, thread, place, agent, status, prompt, is_persons, files, lineage, background, round } =
            self;
        let created = tx.now();
        let room = round.as_ref().map(|round| round.room.clone());
        let trace = gate.tracer.start(traces::current().as_deref());
        tx.send(
            "INSERT INTO runs (id, account, thread, place, agent, room, begun_by, created, status, seq, trace)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 1, $10)",
            &[&run, account, &thread, &place, &agent, &room, &begun_by, &created, &status, &trace.as_ref().map(Json)],
        )?;
        voice::keep(tx, &run, files.iter().filter_map(File::recording))?;
        let (text, output, error, approval, attachments, usage, agent_version, handed_over) = Default::default();
        let run = Run {
            run,
            thread,
            agent,
            room,
            status,
            text,
            output,
            error,
            approval,
            second_person: None,
            attachments,
            agent_version,
            handed_over,
            usage,
            created,
        };
        let accepted = Event::Accepted { prompt, is_persons, lineage, background, round, files };
        Journal::begin(tx, (account, begun_by), (run, place, trace), accepted)
    }
}

/// Returns how many runs are ahead. The person's message declines a call that waits for their yes; an outsider's
/// does not, since the question is not put to them. An unknown outcome is never passed over.
fn join_queue(gate: &Gate, tx: &mut Tx, sender: &Sender, thread: &ThreadId, from_person: bool) -> Result<usize> {
    let account = &sender.viewer.account;
    let ahead: Vec<(RunId, Option<ApprovalId>)> =
        tx.all(&format!("SELECT id, approval {UNFINISHED} AND thread = $2 ORDER BY place"), &[account, thread])?;
    if ahead.len() > QUEUED_IN_A_THREAD {
        let message = format!("{QUEUED_IN_A_THREAD} messages already wait in this thread");
        return Err(Error::new(Kind::RateLimited, message)
            .hint("wait for their answers, or begin a new thread")
            .retry_after(5));
    }
    if let Some((run, Some(approval))) = ahead.first().filter(|_| from_person)
        && approvals::get(tx, account, approval).is_ok_and(|approval| approval.kind == approvals::Kind::Call)
        && approvals::settle(gate, tx, approval, Answer::Declined, Some(sender.label.clone()))?.is_some()
    {
        tx.execute("UPDATE runs SET may_ask = 0 WHERE id = $1 OR root = $1", &[run])?;
    }
    Ok(ahead.len())
}
