await adf.db_execute({ sql: "CREATE TABLE IF NOT EXISTS local_orders (item TEXT NOT NULL)" });

export async function onOrder(event: UmbilicalEvent): Promise<void> {
  await adf.db_execute({
    sql: "INSERT INTO local_orders (item) VALUES (?)",
    params: [String(event.payload.item)],
  });
}
