"""Writes through a cluster client until its input ends, then checks that every write is there."""

import select
import sys

import redis

cluster = redis.RedisCluster(host="127.0.0.1", port=int(sys.argv[1]))
# These are in the slots that move.
tags = [tag for tag in map(str, range(20000)) if cluster.keyslot(tag) < 20]
keys = []
while len(keys) < 200_000 and not select.select([sys.stdin], [], [], 0)[0]:
    keys.append(f"{{{tags[len(keys) % len(tags)]}}}{len(keys)}")
    cluster.set(keys[-1], keys[-1])
lost = [key for key in keys if cluster.get(key) != key.encode()]
assert keys and not lost, lost[:10]
