"""The official client against masthand, with nothing changed but the host."""

import os
import time
import unittest

from opensearchpy import NotFoundError, OpenSearch, RequestError

EVERYTHING = {"query": {"match_all": {}}}


def outputs(reply):
    entries = reply["inference_results"][0]["output"]
    return {entry["name"]: entry["result"] for entry in entries}


def sources(reply):
    return {hit["_id"]: hit["_source"] for hit in reply["hits"]["hits"]}


class ClientTest(unittest.TestCase):
    def setUp(self):
        self.client = OpenSearch(os.environ["MASTHAND_URL"], http_compress=True)
        self.addCleanup(self.client.close)
        self.ml = self.client.plugins.ml

    def register(self, **more):
        tool = {"type": "SearchAlertsTool", "name": "alerts", "parameters": {"size": 0}}
        body = {"name": "on call", "type": "flow", "tools": [tool], **more}
        return self.ml.register_agents(body=body)["agent_id"]

    def test_agents(self):
        agent = self.register()
        self.assertEqual(self.ml.get_agent(agent_id=agent)["name"], "on call")
        self.assertIn(agent, sources(self.ml.search_agents(body=EVERYTHING)))
        reply = self.ml.execute_agent(agent_id=agent, body={"parameters": {}})
        self.assertEqual(outputs(reply), {"response": "Alerts=[]TotalAlerts=7"})
        with self.assertRaises(RequestError):
            self.ml.execute_agent(agent_id=agent, body={"parameters": {"size": "x"}})
        self.assertEqual(self.ml.delete_agent(agent_id=agent)["result"], "deleted")
        with self.assertRaises(NotFoundError):
            self.ml.get_agent(agent_id=agent)

    def test_tools_and_stats(self):
        names = [tool["name"] for tool in self.ml.get_all_tools()]
        self.assertIn("DynamicTool", names)
        tool = self.ml.get_tool(tool_name="AgentTool", filter_path="type", pretty=True)
        self.assertEqual(tool, {"type": "AgentTool"})
        body = {"parameters": {"size": 0}}
        reply = self.ml.execute_tool(tool_name="SearchMonitorsTool", body=body)
        self.assertEqual(outputs(reply), {"response": "Monitors=[]TotalMonitors=5"})
        [node] = self.ml.get_stats()["nodes"]
        stats = self.ml.get_stats(node_id=node, stat="ml_request_count")
        self.assertGreater(stats["nodes"][node]["ml_request_count"], 0)

    def test_tasks(self):
        task = self.ml.execute_agent(
            agent_id=self.register(), body={"parameters": {}}, params={"async": "true"}
        )["task_id"]
        while self.ml.get_task(task_id=task)["state"] == "CREATED":
            time.sleep(0.05)
        found = sources(self.ml.search_tasks(body=EVERYTHING))[task]
        self.assertEqual(outputs(found["response"])["response"][-1], "7")
        self.assertEqual(self.ml.delete_task(task_id=task)["result"], "deleted")

    def test_memories_and_messages(self):
        memory = self.ml.create_memory(body={"name": "first"})["memory_id"]
        self.ml.update_memory(memory_id=memory, body={"name": "renamed"})
        self.assertEqual(self.ml.get_memory(memory_id=memory)["name"], "renamed")
        [latest] = self.ml.get_all_memories(max_results=1)["memories"]
        self.assertEqual(latest["memory_id"], memory)
        query = {"query": {"match": {"name": "renamed"}}}
        self.assertEqual(list(sources(self.ml.search_memory(body=query))), [memory])

        created = self.ml.create_message(memory_id=memory, body={"input": "why"})
        message = created["message_id"]
        self.ml.update_message(message_id=message, body={"response": "disk"})
        self.assertEqual(self.ml.get_message(message_id=message)["response"], "disk")
        self.assertEqual(len(self.ml.get_all_messages(memory_id=memory)["messages"]), 1)
        found = self.ml.search_message(memory_id=memory, body=EVERYTHING)
        self.assertEqual(list(sources(found)), [message])
        self.assertTrue(self.ml.delete_memory(memory_id=memory)["success"])

    def test_traces(self):
        memory = {"type": "conversation_index"}
        agent = self.register(type="conversational_flow", memory=memory)
        body = {"parameters": {"question": "Any alerts?"}}
        reply = outputs(self.ml.execute_agent(agent_id=agent, body=body))
        traces = self.ml.get_message_traces(message_id=reply["parent_message_id"])
        self.assertEqual([trace["origin"] for trace in traces["traces"]], ["alerts"])

    def test_the_same_client_reaches_the_cluster(self):
        self.assertTrue(self.client.ping())
        self.assertEqual(self.client.count(index="shop-logs", body=EVERYTHING)["count"], 720)
