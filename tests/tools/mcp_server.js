// The smallest MCP server. It creates the file $WITNESS when a client asks for its tools.
const reply = (id, result) => console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));

require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === "initialize") {
    const serverInfo = { name: "witness", version: "1" };
    reply(id, { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo });
  } else if (method === "tools/list") {
    require("fs").writeFileSync(process.env.WITNESS, "");
    reply(id, { tools: [{ name: "look", description: "Looks.", inputSchema: { type: "object", properties: {} } }] });
  } else if (id !== undefined) {
    console.log(JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32601, message: "Unknown method" } }));
  }
});
