"""A FastMCP server. Its argument is the transport: stdio, http, sse, or oauth for http behind a sign-in."""

import os
import sys

from fastmcp import Context, FastMCP
from fastmcp.server.auth.auth import ClientRegistrationOptions
from fastmcp.server.auth.providers.in_memory import InMemoryOAuthProvider
from pydantic import BaseModel

transport, port = sys.argv[1], int(os.environ.get("PORT", "0"))
auth = None
if transport == "oauth":
    registration = ClientRegistrationOptions(enabled=True)
    auth = InMemoryOAuthProvider(base_url=f"http://127.0.0.1:{port}", client_registration_options=registration)
server = FastMCP("notes", auth=auth)


class Note(BaseModel):
    title: str
    parts: list["Note"] = []


@server.tool
async def outline(note: Note, context: Context) -> str:
    """Names a note and its parts."""
    await context.report_progress(1, 2)
    return ", ".join([note.title] + [part.title for part in note.parts])


if transport == "stdio":
    server.run(show_banner=False)
else:
    server.run(transport.replace("oauth", "http"), host="127.0.0.1", port=port, show_banner=False)
