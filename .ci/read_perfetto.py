"""Decodes an export with Perfetto's own definitions, checks its rules, and prints sums as JSON."""

import json
import sys
from collections import Counter
from pathlib import Path

from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as proto


def sums(data: bytes) -> dict[str, int]:
    """The highest value of each counter track, and the number of events on each other track."""
    trace = proto.Trace.FromString(data)
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size, "a field is unknown to Perfetto"

    tracks: dict[int, proto.TrackDescriptor] = {}
    latest: Counter[int] = Counter()
    open_slices: set[int] = set()
    found: Counter[str] = Counter()
    for packet in trace.packet:
        assert packet.trusted_packet_sequence_id
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert track.uuid and track.uuid not in tracks
            assert track.process.process_name or track.parent_uuid in tracks
            tracks[track.uuid] = track
            continue
        event = packet.track_event
        track = tracks[event.track_uuid]
        assert packet.HasField("timestamp") and packet.timestamp >= latest[track.uuid]
        latest[track.uuid] = packet.timestamp
        assert track.HasField("counter") == (event.type == event.TYPE_COUNTER)
        details = {each.name: each for each in event.debug_annotations}
        if event.type == event.TYPE_COUNTER:
            assert event.HasField("counter_value")
            assert track.counter.unit == track.counter.UNIT_SIZE_BYTES
            found[track.name] = max(found[track.name], event.counter_value)
        elif event.type == event.TYPE_SLICE_BEGIN:
            assert track.uuid not in open_slices
            assert event.name and event.name == details["reason"].string_value
            assert details["scope"].string_value and details["young"].HasField("bool_value")
            assert details["condemned_bytes"].uint_value >= details["survived_bytes"].uint_value
            open_slices.add(track.uuid)
        elif event.type == event.TYPE_SLICE_END:
            open_slices.remove(track.uuid)
            found[track.name] += 1
        else:
            assert event.type == event.TYPE_INSTANT and event.name
            found[track.name] += 1
    assert not open_slices
    return found


if __name__ == "__main__":
    json.dump(sums(Path(sys.argv[1]).read_bytes()), sys.stdout)
