//! The running summary, which stands for the turns that a thread's model is no longer shown.

use murre_base::db::{Conn, Json, Tx};
use murre_base::{Result, ThreadId};
use serde::{Deserialize, Serialize};

/// Limit: Files of summarized messages that the model is reminded of.
const FILES: usize = 30;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Summary {
    pub text: String,
    /// Those that came with the summarized messages, each after the place of its run.
    pub files: Vec<(u32, String)>,
    /// The tools that the summarized turns called. They stay loaded.
    #[serde(default)]
    pub called: Vec<String>,
}

impl Summary {
    pub fn of(conn: &mut Conn, thread: &ThreadId) -> Result<Option<Self>> {
        let stored: Option<Json<Self>> = conn.one("SELECT summary FROM threads WHERE id = $1", &[thread])?;
        Ok(stored.map(|Json(summary)| summary))
    }

    /// Drops the summary if it holds the run at `place`. The next run makes one anew.
    pub fn forget_from(tx: &mut Tx, thread: &ThreadId, place: u32) -> Result<()> {
        let sql = "UPDATE threads SET summary = NULL, history_from = 0 WHERE id = $1 AND history_from > $2";
        tx.execute(sql, &[thread, &place]).map(drop)
    }

    /// From now on, `text` stands for the runs before the one at `until`.
    pub fn replace(tx: &mut Tx, thread: &ThreadId, text: String, called: Vec<String>, until: u32) -> Result<()> {
        let sql = "SELECT place, files FROM messages JOIN runs ON runs.id = run
                   WHERE messages.thread = $1 AND files <> '[]' AND place < $2 AND replaced_by IS NULL
                   ORDER BY messages.id DESC LIMIT $3";
        let messages: Vec<(u32, Json<Vec<String>>)> = tx.all(sql, &[thread, &until, &(FILES as u32)])?;
        let each_file = |(place, Json(names)): (u32, Json<Vec<String>>)| names.into_iter().map(move |it| (place, it));
        let mut files: Vec<_> = messages.into_iter().flat_map(each_file).take(FILES).collect();
        files.reverse();
        let sql = "UPDATE threads SET summary = $2, history_from = $3 WHERE id = $1";
        tx.execute(sql, &[thread, &Json(Self { text, files, called }), &until]).map(drop)
    }
}
