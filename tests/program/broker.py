"""librdkafka's own mock cluster, in this process, and a viewer that is a script."""
import ctypes
import json
import urllib.parse
from collections.abc import Iterable
from typing import Any

import confluent_kafka
import websocket

from harness import PATIENCE

rdkafka = ctypes.CDLL("librdkafka.so.1")
for function in rdkafka.rd_kafka_new, rdkafka.rd_kafka_mock_cluster_new:
    function.restype = ctypes.c_void_p
rdkafka.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p


class Broker:
    def __init__(self) -> None:
        self._owner = ctypes.c_void_p(rdkafka.rd_kafka_new(0, None, None, 0))
        self._cluster = ctypes.c_void_p(rdkafka.rd_kafka_mock_cluster_new(self._owner, 1))
        self.address = rdkafka.rd_kafka_mock_cluster_bootstraps(self._cluster).decode()
        self._producers: dict[str, Any] = {}

    def create(self, topic: str, partitions: int = 1) -> None:
        rdkafka.rd_kafka_mock_topic_create(self._cluster, topic.encode(), partitions, 1)

    def set_leader(self, topic: str, partition: int, broker: int) -> None:
        rdkafka.rd_kafka_mock_partition_set_leader(self._cluster, topic.encode(), partition, broker)

    def set_up(self, up: bool) -> None:
        change = (
            rdkafka.rd_kafka_mock_broker_set_up if up else rdkafka.rd_kafka_mock_broker_set_down
        )
        change(self._cluster, 1)

    def produce(
        self,
        topic: str,
        values: Iterable[Any],
        partitions: int = 1,
        codec: str = "none",
        **more: Any,
    ) -> None:
        if codec not in self._producers:
            self._producers[codec] = confluent_kafka.Producer(
                {
                    "bootstrap.servers": self.address,
                    "compression.codec": codec,
                    "log_level": 0,
                    "message.max.bytes": 2_000_000,
                    "batch.num.messages": 1000,
                    "queue.buffering.max.messages": 2_000_000,
                }
            )
        for number, value in enumerate(values):
            self._producers[codec].produce(topic, value, partition=number % partitions, **more)
        if self._producers[codec].flush(PATIENCE):
            raise TimeoutError("records were not delivered")

    def __enter__(self) -> "Broker":
        return self

    def __exit__(self, *_: object) -> None:
        self._producers.clear()
        rdkafka.rd_kafka_mock_cluster_destroy(self._cluster)
        rdkafka.rd_kafka_destroy(self._owner)


class Viewer:
    def __init__(self, port: int, topic: str, origin: str | None = None, **view: str) -> None:
        query = urllib.parse.urlencode(
            {"topic": topic, "from": view.pop("start", "earliest"), **view}
        )
        self.socket = websocket.create_connection(
            f"ws://127.0.0.1:{port}/ws?{query}",
            PATIENCE,
            origin=origin,
            suppress_origin=not origin,
            skip_utf8_validation=True,
            http_no_proxy=["127.0.0.1"],
        )

    def frame(self, *kinds: str) -> Any:
        """The next frame of one of these types; lag frames keep coming, so it counts them."""
        lags = 0
        while (frame := json.loads(self.socket.recv()))["type"] not in kinds:
            lags += frame["type"] == "lag"
            if lags > PATIENCE:
                raise TimeoutError(f"no frame of the types {kinds}")
        return frame

    def records(self, count: int) -> list[Any]:
        return [self.frame("message") for _ in range(count)]

    def send(self, kind: str, **more: object) -> None:
        self.socket.send(json.dumps({"type": kind, **more}))

    def __enter__(self) -> "Viewer":
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.shutdown()
