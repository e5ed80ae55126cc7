"""Serves one tool over MCP's SSE transport, on the port that it is given."""

import sys

from mcp.server import MCPServer

server = MCPServer("rota", log_level="ERROR")


@server.tool()
def on_call(team):
    """Says which rota covers a team."""
    return f"{team} is covered by the night rota"


server.run("sse", host="127.0.0.1", port=int(sys.argv[1]))
