//! Keeps a script's SQL to `local_*` tables. SQLite says what a statement does; we never read it.

use std::sync::{Arc, Mutex};

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Connection, Result};

use crate::sync::lock;

/// SQLite reports its own bookkeeping as access to these, and protects the schema itself.
const BOOKKEEPING: [&str; 3] = ["sqlite_master", "sqlite_temp_master", "sqlite_sequence"];
/// Functions that are read like tables.
const TABLE_FUNCTIONS: [&str; 4] = ["json_each", "json_tree", "jsonb_each", "jsonb_tree"];

/// What the authorizer has seen of one statement.
#[derive(Default)]
pub(super) struct Findings {
    /// What it refused.
    pub refused: Option<String>,
    /// SQLite does not say what a table is renamed to.
    pub alters: bool,
    /// Names of which no column is read. It does not say whether each is a table or a `WITH` clause.
    pub counted: Vec<String>,
}

/// Holds findings while a script's statement is on. Our own statements are free.
#[derive(Clone, Default)]
pub(super) struct Rules(Arc<Mutex<Option<Findings>>>);

impl Rules {
    pub fn install(connection: &mut Connection) -> Result<Self> {
        let rules = Self::default();
        let watching = rules.0.clone();
        connection.authorizer(Some(move |context: AuthContext| match &mut *lock(&watching) {
            None => Authorization::Allow,
            Some(findings) => match judge(context.action, findings) {
                Ok(()) => Authorization::Allow,
                Err(refusal) => {
                    findings.refused.get_or_insert(refusal);
                    Authorization::Deny
                }
            },
        }))?;
        Ok(rules)
    }

    pub fn enforce<T>(&self, work: impl FnOnce() -> T) -> (T, Findings) {
        *lock(&self.0) = Some(Findings::default());
        let result = work();
        (result, lock(&self.0).take().unwrap_or_default())
    }
}

pub(super) fn check_name(name: &str) -> Result<(), String> {
    let is_local = name.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("local_"));
    if is_local || BOOKKEEPING.contains(&name) {
        Ok(())
    } else {
        Err(format!("{name:?} is out of reach: a script's tables must be named local_*"))
    }
}

fn judge(action: AuthAction, findings: &mut Findings) -> Result<(), String> {
    use AuthAction::*;
    match action {
        Select | Recursive | Function { .. } | Reindex { .. } => Ok(()),
        Read { table_name, .. } if TABLE_FUNCTIONS.contains(&table_name) => Ok(()),
        Read { table_name, column_name: "" } => {
            findings.counted.push(table_name.into());
            Ok(())
        }
        AlterTable { table_name, .. } => {
            findings.alters = true;
            check_name(table_name)
        }
        // The tables of planner statistics may be made by hand, and a DROP tidies them.
        Delete { table_name } | Read { table_name, .. }
            if table_name.starts_with("sqlite_stat") =>
        {
            Ok(())
        }
        CreateTable { table_name: name }
        | DropTable { table_name: name }
        | Read { table_name: name, .. }
        | Insert { table_name: name }
        | Update { table_name: name, .. }
        | Delete { table_name: name }
        | CreateIndex { table_name: name, .. }
        | DropIndex { table_name: name, .. }
        | CreateTrigger { table_name: name, .. }
        | DropTrigger { table_name: name, .. }
        | CreateView { view_name: name }
        | DropView { view_name: name } => check_name(name),
        Transaction { .. } | Savepoint { .. } => {
            Err("each statement is a transaction of its own".into())
        }
        _ => Err("a script can only read, change, create and drop local_* tables".into()),
    }
}
