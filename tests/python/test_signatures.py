"""botocore signs the requests that masthand sent, and has to reach the same signatures."""

import json
import os
import unittest

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials


class SignatureTest(unittest.TestCase):
    def test_each_request(self):
        keys = Credentials(os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"])
        signer = SigV4Auth(keys, os.environ.get("SERVICE", "es"), "eu-west-1")
        requests = json.loads(os.environ["REQUESTS"])
        self.assertTrue(requests)
        for text in requests:
            head, body = text.split("\r\n\r\n", 1)
            start, *lines = head.split("\r\n")
            method, target, _ = start.split(" ")
            headers = dict(line.split(": ", 1) for line in lines)
            claimed = dict(
                part.split("=") for part in headers["authorization"].split(" ", 1)[1].split(", ")
            )
            signed = {name: headers[name] for name in claimed["SignedHeaders"].split(";")}
            self.assertEqual(signed["x-amz-security-token"], os.environ["AWS_SESSION_TOKEN"])

            request = AWSRequest(method, f"http://{headers['host']}{target}", signed, body.encode())
            request.context["timestamp"] = headers["x-amz-date"]
            self.assertEqual(signed["x-amz-content-sha256"], signer.payload(request), start)
            self.assertEqual(claimed["Credential"], signer.scope(request), start)
            to_sign = signer.string_to_sign(request, signer.canonical_request(request))
            self.assertEqual(claimed["Signature"], signer.signature(to_sign, request), start)
