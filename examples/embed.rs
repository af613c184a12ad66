//! The smallest useful host: one agent, one tap, two events.

use umbilical::{Hub, Tap};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let hub = Hub::new();
    let orders =
        Tap::new("orders").types(["db.write"]).when("event.payload.sql.includes('orders')");
    let agent = hub.agent("shop").load()?;
    agent.tap(orders, |event, _| {
        println!("{event}");
        Ok(())
    })?;

    let turn = agent.turn("turn_1");
    turn.publish("db.write", r#"{"sql":"DELETE FROM local_orders","params":[],"changes":3}"#)?;
    turn.publish("db.write", r#"{"sql":"DELETE FROM local_notes","params":[],"changes":1}"#)?;
    agent.flush()?;
    Ok(())
}
