//! `db_execute` and `db_query`, on an agent's own SQLite database.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use rusqlite::limits::Limit;
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Error, Row, Statement, params_from_iter};

use super::arguments::{Arguments, CallError, Outcome, must_be};
use super::table_rules::{Findings, Rules, check_name};
use crate::event::MAX_PAYLOAD_BYTES;
use crate::json::{Kind, Raw, write_string};
use crate::publish::Scope;
use crate::sync::lock;
use crate::taxonomy::{DbRead, DbWrite, Json};

const FILE_NAME: &str = "tables.sqlite";
const MAX_RESULT_BYTES: usize = 32 << 20;
/// Steps of SQLite's machine between two looks at the deadline.
const STEPS_PER_CHECK: i32 = 10_000;

/// Opened on first use.
pub(in crate::script) struct Database {
    /// `None` keeps it in memory, where the writer also serves queries.
    file: Option<PathBuf>,
    writer: Mutex<Option<Link>>,
    /// A long query has a connection of its own, so it holds up no other tap.
    idle_readers: Mutex<Vec<Link>>,
}

struct Link {
    connection: Connection,
    rules: Rules,
}

struct Request<'a> {
    sql: std::borrow::Cow<'a, str>,
    params: Vec<Value>,
    params_json: Json<'a>,
    deadline: Instant,
}

impl Database {
    pub fn new(folder: Option<PathBuf>) -> Self {
        let file = folder.map(|folder| folder.join(FILE_NAME));
        Self { file, writer: Mutex::default(), idle_readers: Mutex::default() }
    }

    pub(super) fn execute(
        &self,
        arguments: Arguments,
        scope: &Scope,
        deadline: Instant,
    ) -> Outcome {
        let request = Request::read(arguments, deadline)?;
        self.with_writer(|link| {
            let changes = link.execute(&request)?;
            // Published under the lock, so that `seq` has the order of the commits.
            let (sql, params) = (request.sql.clone(), request.params_json.clone());
            let _ = scope.emit(&DbWrite { sql, params, changes, ..Default::default() });
            Ok(format!("{{\"changes\":{changes}}}"))
        })
    }

    pub(super) fn query(&self, arguments: Arguments, scope: &Scope, deadline: Instant) -> Outcome {
        let request = Request::read(arguments, deadline)?;
        let (rows, row_count) = if self.file.is_none() {
            self.with_writer(|link| link.query(&request))?
        } else {
            let idle = lock(&self.idle_readers).pop();
            // The writer comes first, as two connections cannot turn on WAL at once.
            let mut link = idle.map_or_else(|| self.with_writer(|_| self.open()), Ok)?;
            let result = link.query(&request);
            lock(&self.idle_readers).push(link);
            result?
        };
        let (sql, params) = (request.sql, request.params_json);
        let _ = scope.emit(&DbRead { sql, params, row_count, ..Default::default() });
        Ok(rows)
    }

    /// Does not wait for a statement that is running.
    pub fn close(&self) {
        lock(&self.idle_readers).clear();
        if let Ok(mut writer) = self.writer.try_lock() {
            *writer = None;
        }
    }

    fn with_writer<T>(
        &self,
        work: impl FnOnce(&mut Link) -> Result<T, CallError>,
    ) -> Result<T, CallError> {
        match &mut *lock(&self.writer) {
            Some(link) => work(link),
            closed => work(closed.insert(self.open()?)),
        }
    }

    fn open(&self) -> Result<Link, CallError> {
        // It is there already, unless the host keeps `seq` in a store of its own.
        let made = self.file.as_deref().and_then(Path::parent).map(fs::create_dir_all);
        made.transpose().map_err(|error| CallError::new("SQL_ERROR", error))?;
        let mut connection =
            self.file.as_ref().map_or_else(Connection::open_in_memory, Connection::open)?;
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")?;
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, 2 * MAX_PAYLOAD_BYTES as i32)?;
        let rules = Rules::install(&mut connection)?;
        Ok(Link { connection, rules })
    }
}

impl Link {
    fn execute(&mut self, request: &Request) -> Result<u64, CallError> {
        self.stop_at(request.deadline)?;
        let connection = &self.connection;
        let (mut statement, findings) = self.prepare(&request.sql)?;
        // Dropped without a commit, it rolls back.
        let trial = findings.alters.then(|| connection.unchecked_transaction()).transpose()?;
        let names_before = findings.alters.then(|| self.table_names()).transpose()?;
        let changes_before = connection.total_changes();
        self.each_row(&mut statement, request, |_| Ok(()))?;
        if let Some((trial, before)) = trial.zip(names_before) {
            let after = self.table_names()?;
            let mut new_names = after.iter().filter(|name| !before.contains(name));
            new_names.try_for_each(|name| check_name(name)).map_err(denied)?;
            trial.commit()?;
        }
        // After a statement that changes no row, SQLite still gives the count of the one before.
        Ok(if connection.total_changes() == changes_before { 0 } else { connection.changes() })
    }

    /// Gives the rows as JSON, and their number.
    fn query(&mut self, request: &Request) -> Result<(String, u64), CallError> {
        self.stop_at(request.deadline)?;
        let (mut statement, _) = self.prepare(&request.sql)?;
        if !statement.readonly() {
            return Err(denied("db_query only reads; use db_execute".into()));
        }
        let (mut json, mut count) = (vec![b'['], 0);
        self.each_row(&mut statement, request, |row| {
            json.extend((count > 0).then_some(b','));
            count += 1;
            write_row(&mut json, row)
        })?;
        json.push(b']');
        Ok((String::from_utf8(json).expect("JSON is written as UTF-8"), count))
    }

    fn stop_at(&mut self, deadline: Instant) -> rusqlite::Result<()> {
        self.connection.progress_handler(STEPS_PER_CHECK, Some(move || Instant::now() > deadline))
    }

    fn prepare(&self, sql: &str) -> Result<(Statement<'_>, Findings), CallError> {
        let (statement, findings) = self.rules.enforce(|| self.connection.prepare(sql));
        if let Some(refusal) = findings.refused {
            return Err(denied(refusal));
        }
        for name in &findings.counted {
            if let Err(refusal) = check_name(name)
                && self.table_names()?.iter().any(|table| table.eq_ignore_ascii_case(name))
            {
                return Err(denied(refusal));
            }
        }
        Ok((statement?, findings))
    }

    /// The rules hold here too: SQLite compiles a statement again if the schema has changed.
    fn each_row(
        &self,
        statement: &mut Statement,
        request: &Request,
        mut take: impl FnMut(&Row) -> Result<(), CallError>,
    ) -> Result<(), CallError> {
        let (result, findings) = self.rules.enforce(|| {
            let mut rows = statement.query(params_from_iter(&request.params))?;
            while let Some(row) = rows.next()? {
                take(row)?;
            }
            Ok(())
        });
        findings.refused.map_or(result, |refusal| Err(denied(refusal)))
    }

    fn table_names(&self) -> rusqlite::Result<Vec<String>> {
        let sql = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')";
        self.connection.prepare(sql)?.query_map([], |row| row.get(0))?.collect()
    }
}

impl<'a> Request<'a> {
    fn read(arguments: Arguments<'a>, deadline: Instant) -> Result<Self, CallError> {
        let params = arguments.of_kind("params", Kind::Array, "an array")?;
        let params = params.unwrap_or(Raw::trusted("[]"));
        Ok(Self {
            sql: arguments.text("sql")?,
            params: params.items().map(bound_value).collect::<Result<_, _>>()?,
            params_json: Json::new(params.json()).map_err(CallError::input)?,
            deadline,
        })
    }
}

fn bound_value(param: Raw) -> Result<Value, CallError> {
    let json = param.json();
    let value = match param.kind() {
        Kind::Null => Some(Value::Null),
        Kind::Bool => Some(Value::from(json == "true")),
        Kind::Number => json.parse().map(Value::Integer).or(json.parse().map(Value::Real)).ok(),
        Kind::String => param.as_text().map(|text| Value::Text(text.decode().into())),
        Kind::Array | Kind::Object => None,
    };
    value.ok_or_else(|| must_be("params", "strings, numbers, booleans or null; try JSON.stringify"))
}

fn write_row(json: &mut Vec<u8>, row: &Row) -> Result<(), CallError> {
    let statement: &Statement = row.as_ref();
    json.push(b'{');
    for index in 0..statement.column_count() {
        json.extend((index > 0).then_some(b','));
        write_string(json, statement.column_name(index)?);
        json.push(b':');
        let _ = match row.get_ref(index)? {
            ValueRef::Null => serde_json::to_writer(&mut *json, &()),
            ValueRef::Integer(number) => serde_json::to_writer(&mut *json, &number),
            ValueRef::Real(number) => serde_json::to_writer(&mut *json, &number),
            ValueRef::Text(text) => {
                serde_json::to_writer(&mut *json, &String::from_utf8_lossy(text))
            }
            ValueRef::Blob(bytes) => serde_json::to_writer(&mut *json, bytes),
        };
        if json.len() > MAX_RESULT_BYTES {
            return Err(CallError::new("TOO_LARGE", "the rows are over 32 MiB; add a LIMIT"));
        }
    }
    json.push(b'}');
    Ok(())
}

fn denied(message: String) -> CallError {
    CallError::new("SQL_DENIED", message)
}

impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        match error {
            Error::MultipleStatement => Self::new("SQL_ERROR", "give one statement to each call"),
            other => Self::new("SQL_ERROR", other),
        }
    }
}
