"""Network links that delay IP packets, or drop them without a word to either end.

Usage: links.py COUNT ORDERS

Link N joins the TUN devices nearN and farN. Each line in the pipe ORDERS is `DEVICE MILLISECONDS` or `DEVICE drop`, and
says what becomes of the packets that are sent through that device from then on. It needs no netem in the kernel.
"""

import contextlib
import fcntl
import heapq
import itertools
import os
import select
import struct
import sys
import time

TUNSETIFF = 0x400454CA
IFF_TUN = 0x0001
IFF_NO_PI = 0x1000


def open_device(name):
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN | IFF_NO_PI))
    return device


def main(count, orders_path):
    # Open for writing too, so that it does not end when a writer leaves.
    orders = os.open(orders_path, os.O_RDWR)
    devices = {}
    other_end = {}
    for link in range(count):
        near = devices[f"near{link}"] = open_device(f"near{link}")
        far = devices[f"far{link}"] = open_device(f"far{link}")
        other_end.update({near: far, far: near})
    delays = dict.fromkeys(other_end, 0.0)
    under_way = []
    serial = itertools.count()
    while True:
        wait = max(0, under_way[0][0] - time.monotonic()) if under_way else None
        for source in select.select([orders, *other_end], [], [], wait)[0]:
            data = os.read(source, 65536)
            if source == orders:
                for name, fate in map(str.split, data.decode().splitlines()):
                    delays[devices[name]] = None if fate == "drop" else int(fate) / 1000
            elif delays[source] is not None:
                heapq.heappush(under_way, (time.monotonic() + delays[source], next(serial), other_end[source], data))
        while under_way and under_way[0][0] <= time.monotonic():
            _, _, target, packet = heapq.heappop(under_way)
            # A device that is not up yet takes nothing.
            with contextlib.suppress(OSError):
                os.write(target, packet)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
