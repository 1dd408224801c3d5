"""An OpenAI-compatible server on loopback with known timing. It prints its URL and serves until its input closes."""

import argparse
import asyncio
import heapq
import json
import random
import re
import sys
import time

CONTENT_LENGTH = re.compile(rb"(?i)content-length: *(\d+)")

SERIAL, AS_LETTERS = "########", bytes.maketrans(b"0123456789", b"abcdefghij")


def response(document, status="200 OK", headers=""):
    body = json.dumps(document).encode()
    return f"HTTP/1.1 {status}\r\n{headers}content-length: {len(body)}\r\n\r\n".encode() + body


def completion(text):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 12, "completion_tokens": 20, "total_tokens": 32}
    return response(
        {"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice], "usage": usage}
    )


def stream_of(tokens):
    """In a part for each token."""

    def chunk(event):
        data = f"data: {json.dumps(event)}\n\n".encode()
        return b"%x\r\n%s\r\n" % (len(data), data)

    parts = [chunk({"choices": [{"delta": {"content": token}}]}) for token in tokens]
    usage = {"prompt_tokens": 12, "completion_tokens": len(tokens)}
    parts[0] = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n" + parts[0]
    parts[-1] += chunk({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage}) + b"0\r\n\r\n"
    return parts


def answers(text):
    """The same reply in each protocol, by a part of that protocol's path."""
    counts = {"input_tokens": 12, "output_tokens": 20}
    message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
    documents = {
        b"/responses": {"status": "completed", "output": [message], "usage": counts},
        b"/messages": {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn", "usage": counts},
        b":generateContent": {
            "candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 12, "candidatesTokenCount": 20},
        },
        b"/api/chat": {"message": {"content": text}, "done": True, "prompt_eval_count": 12, "eval_count": 20},
        b"/converse": {
            "output": {"message": {"content": [{"text": text}]}},
            "stopReason": "end_turn",
            "usage": {"inputTokens": 12, "outputTokens": 20},
        },
    }
    return {part: response(document) for part, document in documents.items()}


class Provider:
    def __init__(self, options):
        self.options = options
        text = "hello" + f" {options.word}" * options.words + f" {SERIAL}" * options.distinct
        self.answer = answers(text)[options.protocol.encode()] if options.protocol else completion(text)
        self.grade = completion('{"reason": "It greets.", "score": 1}')
        self.refusal = response({"error": {"message": "Slow down"}}, "429 Too Many Requests", "retry-after-ms: 200\r\n")
        self.events = stream_of(["hello", *[f" {options.word}"] * options.words])
        self.slots = [0.0] * options.slots  # when each is next free
        self.chance = random.Random(0)
        self.empty_at = 0.0  # when the token bucket, which holds one second's worth, was or will be empty
        self.counts = {"served": 0, "refused": 0}

    def serve(self, request, transport):
        if request.startswith(b"GET"):
            transport.write(response(self.counts))
        elif self.options.rate and not self.take_token():
            self.counts["refused"] += 1
            transport.write(self.refusal)
        else:
            self.counts["served"] += 1
            reply = self.grade if b"response_format" in request else self.answer
            if self.options.distinct:
                reply = reply.replace(SERIAL.encode(), (b"%08d" % self.counts["served"]).translate(AS_LETTERS))
            if self.options.median_ms:
                self.serve_later(self.events if b'"stream":true' in request else [reply], transport)
            else:
                transport.write(reply)

    def serve_later(self, parts, transport):
        loop, gap_s = asyncio.get_running_loop(), self.options.token_ms / 1000
        begins = max(loop.time(), heapq.heappop(self.slots)) if self.slots else loop.time()
        first = begins + self.options.median_ms / 1000 * self.chance.lognormvariate(0, self.options.sigma)
        for index, part in enumerate(parts):
            loop.call_at(first + index * gap_s, lambda part: transport.is_closing() or transport.write(part), part)
        if self.options.slots:
            heapq.heappush(self.slots, first + (len(parts) - 1) * gap_s)

    def take_token(self):
        now = time.monotonic()
        empty_at = max(self.empty_at, now - 1) + 1 / self.options.rate
        if empty_at <= now:
            self.empty_at = empty_at
        return empty_at <= now


class Client(asyncio.Protocol):
    def __init__(self, provider):
        self.provider = provider
        self.received = b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.received += data
        head, separator, body = self.received.partition(b"\r\n\r\n")
        length = CONTENT_LENGTH.search(head)
        if separator and len(body) >= (int(length[1]) if length else 0):
            request, self.received = self.received, b""
            self.provider.serve(request, self.transport)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--median-ms", type=float, default=0)
    parser.add_argument("--sigma", type=float, default=0, help="of the delay's log-normal spread")
    parser.add_argument("--token-ms", type=float, default=1, help="between the tokens of a delayed stream")
    parser.add_argument("--slots", type=int, default=0, help="serve so many at once, and queue the rest")
    parser.add_argument("--rate", type=float, default=0, help="requests a second, above which it answers 429")
    parser.add_argument("--words", type=int, default=19, help="after the opening hello")
    parser.add_argument("--protocol", help="a part of its path (default: Chat Completions)")
    parser.add_argument("--word", default="word")
    parser.add_argument("--distinct", action="store_true", help="end each whole reply differently, to defeat caches")
    provider = Provider(parser.parse_args())
    server = await asyncio.get_running_loop().create_server(lambda: Client(provider), "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(main())
