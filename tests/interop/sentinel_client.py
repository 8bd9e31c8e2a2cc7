"""Writes through Sentinels, and kills the primary half-way. Arguments: PRIMARY_PID SENTINEL_PORT..."""

import os
import signal
import sys
import time

import redis

WRITES = 40
primary_pid, *ports = map(int, sys.argv[1:])
primary = redis.Sentinel([("127.0.0.1", port) for port in ports]).master_for("main")

for number in range(WRITES):
    if number == WRITES // 2:
        os.kill(primary_pid, signal.SIGKILL)
    replicas = 2 if number < WRITES // 2 else 1
    while True:
        try:
            pipeline = primary.pipeline(transaction=False).sadd("numbers", number)
            if pipeline.execute_command("WAIT", replicas, 1000).execute()[1] >= replicas:
                break
        except (redis.ConnectionError, redis.TimeoutError):
            time.sleep(0.05)

assert primary.scard("numbers") == WRITES
