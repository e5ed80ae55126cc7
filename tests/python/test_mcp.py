"""The official MCP client against both of masthand's transports."""

import os
import unittest

from mcp import Client, StdioServerParameters


class McpTest(unittest.IsolatedAsyncioTestCase):
    async def exercise(self, server):
        async with Client(server) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            self.assertTrue(tools["SearchAlertsTool"].annotations.read_only_hint)

            alerts = await client.call_tool("SearchAlertsTool", {"alertState": "ACTIVE"})
            self.assertEqual(alerts.structured_content["total"], 2)

            refused = await client.call_tool("ReadApiTool", {"uri": "shop-logs/_flush"})
            self.assertTrue(refused.is_error)

            [agent] = [tool for name, tool in tools.items() if name.startswith("test__")]
            self.assertEqual(list(agent.input_schema["properties"]), ["index"])
            counted = await client.call_tool(agent.name, {"index": "shop-logs"})
            self.assertEqual(counted.structured_content["response"]["count"], 720)

    async def test_streamable_http(self):
        await self.exercise(os.environ["MASTHAND_URL"] + "/mcp")

    async def test_stdio_beside_a_running_server(self):
        flags = ["--cluster", os.environ["CLUSTER_URL"], "--data-dir", os.environ["DATA_DIR"]]
        await self.exercise(
            StdioServerParameters(command=os.environ["MASTHAND"], args=["mcp", *flags])
        )
