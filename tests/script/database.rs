use serde_json::{Value, json};
use umbilical::{Hub, StateFolder};

use crate::Rig;

impl Rig {
    fn execute(&self, sql: &str) -> Value {
        self.call("db_execute", json!({"sql": sql}))
    }

    fn query(&self, sql: &str) -> Value {
        self.call("db_query", json!({"sql": sql}))
    }
}

#[test]
fn values_go_in_and_come_out() {
    let rig = Rig::caller(Hub::builder(), json!({}));
    assert_eq!(rig.execute("CREATE TABLE local_t (a, b, c, d, e);"), json!({"changes": 0}));
    let sql = "INSERT INTO local_t VALUES (?, ?, ?, ?, ?)";
    let params = json!([9007199254740991_u64, 1.5, "'); --", null, true]);
    assert_eq!(rig.call("db_execute", json!({"sql": sql, "params": params}))["changes"], 1);
    let row = json!({"a": params[0], "b": 1.5, "c": "'); --", "d": null, "e": 1, "f": [1, 255]});
    assert_eq!(rig.query("SELECT *, x'01ff' AS f FROM local_t"), json!([row]));
    assert_eq!(rig.execute("CREATE INDEX by_a ON local_t (a)")["changes"], 0);
    let write = json!({"sql": sql, "params": params, "changes": 1});
    assert_eq!(rig.of_type("db.write")[1]["payload"], write);
    assert_eq!(rig.field("db.read", "row_count"), [1]);
    assert_eq!(
        rig.call("db_query", json!({"sql": "SELECT ?", "params": [{}]}))["code"],
        "INVALID_INPUT"
    );
    for sql in ["SELECT ?", "", "SELECT 1; SELECT 2", "SELECT * FROM local_none"] {
        assert_eq!(rig.query(sql)["code"], "SQL_ERROR", "{sql}");
    }
}

#[test]
fn ordinary_sql_on_local_tables_works() {
    let rig = Rig::caller(Hub::builder(), json!({}));
    for sql in [
        "CREATE TABLE IF NOT EXISTS local_a (id INTEGER PRIMARY KEY AUTOINCREMENT, v TEXT UNIQUE)",
        "CREATE TABLE IF NOT EXISTS local_a (id)",
        "CREATE TABLE \"LOCAL_b\" AS SELECT * FROM local_a",
        "CREATE TRIGGER copy AFTER INSERT ON local_a BEGIN INSERT INTO local_b VALUES (1, new.v); END",
        "INSERT INTO local_a (v) SELECT value FROM json_each('[1,2]') RETURNING id",
        "INSERT INTO local_a (v) VALUES (1) ON CONFLICT (v) DO UPDATE SET v = 'users'",
        "WITH old AS (SELECT 1) DELETE FROM local_b WHERE (SELECT count(*) FROM old)",
        "ALTER TABLE local_a ADD COLUMN w",
        "ALTER TABLE local_a RENAME COLUMN w TO x",
        "ALTER TABLE local_a DROP COLUMN x",
        "ALTER TABLE local_a RENAME TO local_c",
        "CREATE VIEW local_v AS SELECT * FROM local_c",
        "DROP VIEW local_v",
        "DROP TABLE local_c",
    ] {
        let result = rig.execute(sql);
        assert!(result["changes"].is_number(), "{sql}: {result}");
    }
}

#[test]
fn nothing_else_does_and_the_tables_outlast_the_hub() {
    let state = tempfile::tempdir().unwrap();
    let start =
        || Rig::caller(Hub::builder().state(StateFolder::open(state.path()).unwrap()), json!({}));
    let rig = start();
    rig.execute("CREATE TABLE local_t AS SELECT 1 AS a");
    let file = rusqlite::Connection::open(state.path().join("agents/a/tables.sqlite")).unwrap();
    assert_eq!(file.query_row("PRAGMA journal_mode", [], |row| row.get(0)), Ok("wal".to_owned()));
    file.execute("CREATE TABLE private AS SELECT 1 AS a", []).unwrap();
    let other_file = state.path().join("other.sqlite");
    for sql in [
        "CREATE TABLE orders (a) /* local_ */",
        "CREATE TEMP TABLE local_u (a)",
        "ALTER TABLE local_t RENAME TO orders",
        "INSERT INTO local_t SELECT a FROM private",
        "DELETE FROM private",
        "DROP TABLE private",
        "SELECT count(*) FROM private",
        "BEGIN",
        "PRAGMA writable_schema = 1",
        &format!("ATTACH '{}' AS local_other", other_file.display()),
        &format!("VACUUM INTO '{}'", other_file.display()),
        "UPDATE sqlite_master SET name = 'x'",
    ] {
        for result in [rig.execute(sql), rig.query(sql)] {
            assert!(
                result["code"].as_str().is_some_and(|it| it.starts_with("SQL_")),
                "{sql}: {result}"
            );
        }
    }
    assert_eq!(rig.query("DELETE FROM local_t RETURNING a")["code"], "SQL_DENIED");
    assert!(!other_file.exists());
    assert_eq!(rig.of_type("db.write").len(), 1);
    assert_eq!(rig.of_type("tool.failed").len(), 25);
    drop(rig);
    crate::eventually(|| StateFolder::open(state.path()).is_ok());
    assert_eq!(start().query("SELECT * FROM local_t"), json!([{"a": 1}]));
}

#[test]
fn a_tap_on_writes_can_fill_a_queue_without_feeding_itself() {
    let filter =
        json!({"event_types": ["db.write"], "when": "event.payload.sql.includes('local_orders')"});
    let enqueue = json!({"name": "q", "lambda": "lib/q.ts:enqueue", "filter": filter, "max_rate_per_sec": 10000});
    let source =
        "await adf.db_execute({sql: 'CREATE TABLE local_orders_queue (seq PRIMARY KEY, json)'})
        export async function enqueue(event: UmbilicalEvent): Promise<void> {
          const params = [event.seq, JSON.stringify(event.payload)]
          await adf.db_execute({sql: `INSERT INTO local_orders_queue VALUES (?, ?)`, params})
        }";
    let rig =
        Rig::new(Hub::builder(), json!({"umbilical_taps": [enqueue]}), &[("lib/q.ts", source)]);
    for table in ["local_orders", "local_notes", "local_orders"] {
        rig.agent.publish("db.write", json!({"sql": format!("DELETE FROM {table}")})).unwrap();
    }
    assert_eq!(rig.field("db.write", "changes").iter().filter(|changes| **changes == 1).count(), 2);
    assert_eq!(rig.counters("q").matched, 2);
}
