"""Lists the tools and calls the first with the official Python SDK, and prints what it saw.

Arguments: the SDK's mode, an endpoint's address or Murre's binary, a token, the tool's input.
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import create_mcp_http_client, streamable_http_client


async def main(mode, target, token, text):
    if target.startswith("http"):
        http = create_mcp_http_client(headers={"Authorization": f"Bearer {token}"})
        transport = streamable_http_client(target, http_client=http)
    else:
        transport = stdio_client(StdioServerParameters(command=target, args=["mcp", "--agents"], env=dict(os.environ)))
    async with Client(transport, mode=mode) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        result = await client.call_tool(tools[0], {"input": text})
        seen = {"text": result.content[0].text, "status": result.structured_content["status"]}
        print(json.dumps({"version": client.protocol_version, "tools": tools, **seen}))


asyncio.run(main(*sys.argv[1:]))
