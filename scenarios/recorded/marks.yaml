models-and-llm-agents:
  - {at: "*", needs: "models, connectors or LLM agents"}
mcp:
  - {at: "*", needs: an MCP server}
tools:
  - {at: "8 9", needs: the log analysis tools}
alert-and-anomaly-tools:
  - {at: "0 2", needs: "the real plugins, to run monitors and detectors"}
