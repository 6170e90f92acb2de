#!/bin/sh
# Runs a command with loopback as its only network, where the system allows that,
# so that an agent CLI under test can reach nothing but the scripted model server.
if unshare --net ip link set lo up 2>/dev/null; then
    exec unshare --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
fi
exec "$@"
