await adf.db_execute({
  sql: `CREATE TABLE IF NOT EXISTS local_replication_queue (
          seq INTEGER PRIMARY KEY,
          payload_json TEXT NOT NULL,
          enqueued_at INTEGER NOT NULL
        )`,
});

/** Once this resolves, the write survives any crash. */
export async function enqueue(event: UmbilicalEvent<"db.write">): Promise<void> {
  await adf.db_execute({
    sql: "INSERT OR IGNORE INTO local_replication_queue VALUES (?, ?, ?)",
    params: [event.seq, JSON.stringify(event.payload), Date.now()],
  });
}

/** Sends the oldest rows, again and again until the peer confirms them. */
export async function flushTick(): Promise<void> {
  const rows = await adf.db_query<{ seq: number; payload_json: string }>({
    sql: "SELECT seq, payload_json FROM local_replication_queue ORDER BY seq LIMIT 100",
  });
  try {
    for (const { seq, payload_json } of rows) {
      // The peer knows a repeat by its seq.
      await adf.ws_send({ connection_id: "peer", data: `{"seq":${seq},"write":${payload_json}}` });
    }
  } catch (error) {
    if ((error as AdfError).code !== "NOT_CONNECTED") throw error;
  }
}

/** A row is deleted only here: that it was sent does not show that it arrived. */
export async function onAck(message: WsMessage): Promise<void> {
  const { ack } = JSON.parse(String(message.data)) as { ack: number };
  await adf.db_execute({ sql: "DELETE FROM local_replication_queue WHERE seq = ?", params: [ack] });
}
