// Lists the tools and calls the first with the official TypeScript SDK, and prints what it saw.
// Arguments: the SDK's major version, an endpoint's address or Murre's binary, a token, the tool's input.
const [major, target, token, input] = process.argv.slice(2);
const modules =
  major === "1" ? ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"] : ["client", "client/stdio"];
const sdk = Object.assign({}, ...(await Promise.all(modules.map((name) => import(`@modelcontextprotocol/${name}`)))));

const client = new sdk.Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
await client.connect(
  target.startsWith("http")
    ? new sdk.StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { authorization: `Bearer ${token}` } } })
    : new sdk.StdioClientTransport({ command: target, args: ["mcp", "--agents"], env: process.env }),
);
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const { content, structuredContent } = await client.callTool({ name: tools[0], arguments: { input } });
const version = client.getNegotiatedProtocolVersion?.() ?? null;
console.log(JSON.stringify({ version, tools, text: content[0].text, status: structuredContent.status }));
await client.close();
