"""Recomputes the conformance vectors from the pages in docs/, with Python's standard library alone.

Usage: python3 check.py [FOLDER]. It shares no code with Sealwire, and is not fit for real keys.
"""

import base64
import gzip
import hashlib
import hmac
import io
import json
import re
import struct
import sys
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

FOLDER = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "vectors"
SETUP = json.loads((FOLDER / "setup.json").read_bytes())
KEYS = SETUP["testKeys"]


class Refused(Exception):
    """Carries the code with which an input must be refused."""


def need(condition, code):
    if not condition:
        raise Refused(code)


def b64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def sha256(data):
    return hashlib.sha256(data).digest()


def minified(value, **options):
    return json.dumps(value, **{"separators": (",", ":"), "ensure_ascii": False, **options})


def sized(layout, data):
    return struct.pack(layout, len(data)) + data


# Signatures. Ed25519 (RFC 8032) is deterministic, so signing again is enough to check one.

P = 2**255 - 19
ORDER = 2**252 + 27742317777372353535851937790883648493
D = -121665 * pow(121666, -1, P) % P
BASE = (15112221349535400772501151409588531511454012693041857206046113283949847762202, 4 * pow(5, -1, P) % P)


def add_points(a, b):
    t = D * a[0] * b[0] * a[1] * b[1]
    return (a[0] * b[1] + b[0] * a[1]) * pow(1 + t, -1, P) % P, (a[1] * b[1] + a[0] * b[0]) * pow(1 - t, -1, P) % P


def times_base(scalar):
    point = (0, 1)
    for bit in bin(scalar)[2:]:
        point = add_points(point, point)
        if bit == "1":
            point = add_points(point, BASE)
    return (point[1] | (point[0] & 1) << 255).to_bytes(32, "little")


def sign(alg, data):
    if alg == "HS256":
        return hmac.digest(KEYS[alg]["secret"].encode(), data, "sha256")
    expanded = hashlib.sha512(base64.urlsafe_b64decode(KEYS[alg]["privateKey"] + "==")[-32:]).digest()
    secret = int.from_bytes(expanded[:32], "little") & (2**254 - 8) | 2**254
    r = int.from_bytes(hashlib.sha512(expanded[32:] + data).digest(), "little") % ORDER
    commitment = times_base(r)
    k = int.from_bytes(hashlib.sha512(commitment + times_base(secret) + data).digest(), "little")
    return commitment + ((r + k * secret) % ORDER).to_bytes(32, "little")


# AATP

DEFAULT_ENTRIES = b"orchestrator web_search code_exec file_read assistant planner system tool user".split()


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def frame(kind, payload):
    start = b"AATP\x01" + bytes([kind]) + sized("<I", payload)
    return start + struct.pack("<I", crc32c(start))


def read_frame(given):
    data = bytes.fromhex(given["hex"])
    need(len(data) >= 10, "too_short")
    magic, version, kind, length = struct.unpack_from("<4sBBI", data)
    need(magic == b"AATP", "bad_magic")
    need(version == 1, "unsupported_version")
    need(length <= 2**24, "length_too_large")
    need(len(data) >= 14 + length, "too_short")
    payload = data[10 : 10 + length]
    need(data.startswith(frame(kind, payload)), "checksum_mismatch")
    return {"type": kind, "payloadHex": payload.hex(), "length": 14 + length}


def record(given):
    head = struct.pack("<BHIQ", given["u8"], given["u16"], given["u32"], int(given["u64"]))
    return {"hex": (head + sized("<I", given["str"].encode()) + sized("<I", bytes.fromhex(given["bytesHex"]))).hex()}


def agent_message(given):
    head = struct.pack("<QBI", int(given["id"]), given["role"], given["tokenCount"])
    return {"hex": (head + sized("<H", given["name"].encode()) + sized("<I", given["content"].encode())).hex()}


def entries_of(given):
    return [entry.encode() for entry in given["dictionary"]] if "dictionary" in given else DEFAULT_ENTRIES


def dictionary_id(entries):
    return crc32c(b"".join(sized("<I", entry) for entry in entries))


def compress(entries, data):
    codes = {b"\x1b": 0, **{entry: entries.index(entry) + 1 for entry in entries}}
    first_match = b"|".join(map(re.escape, [*entries, b"\x1b"]))
    return re.sub(first_match, lambda match: bytes([0x1B, codes[match[0]]]), data)


def dictionary(given):
    entries = entries_of(given)
    return {"id": dictionary_id(entries), "compressedHex": compress(entries, bytes.fromhex(given["hex"])).hex()}


def decompress(entries, data):
    def expand(match):
        need(match[1], "truncated_escape")
        need(match[1][0] <= len(entries), "bad_code")
        return [b"\x1b", *entries][match[1][0]]

    return re.sub(b"\x1b(.?)", expand, data, flags=re.DOTALL)


def unframed(given):
    payload, entries = bytes.fromhex(read_frame(given)["payloadHex"]), entries_of(given)
    if not payload.startswith(b"SWD\x01"):
        return payload
    need("dictionary" in given and payload[4:8] == struct.pack("<I", dictionary_id(entries)), "dictionary_mismatch")
    return decompress(entries, payload[8:])


def shadow_mask(given):
    state, masked = int(given["key"]), bytearray()
    for byte in bytes.fromhex(given["hex"]):
        state = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        masked.append(byte ^ (z ^ z >> 31) & 0xFF)
    return {"hex": masked.hex()}


# Envelopes. Each part maps its fields to their compact keys, in the order of their CBOR keys.

PARTS = {
    "header": dict(version="v", messageId="mid", timestampMs="ts", ttlMs="ttl", sender="s", recipient="r", nonce="n"),
    "body": dict(intent="i", content="c", capability="cap", correlationId="cid"),
    "signature": dict(alg="a", keyId="k", value="v"),
}
REQUIRED = ["version", "messageId", "sender", "nonce", "intent", "content"]
OPTIONAL = ["recipient", "capability", "correlationId"]
INTENTS = ["PING", "PONG", "CAPS", "TASK", "RESULT", "ERROR", "ENCRYPTED"]
ALGORITHMS = [None, "HS256", "ED25519"]


def signed_text(envelope):
    return minified({"body": envelope["body"], "header": envelope["header"]}, sort_keys=True)


def signed(envelope, alg):
    value = b64url(sign(alg, signed_text(envelope).encode()))
    return {**envelope, "signature": {"alg": alg, "keyId": KEYS[alg]["keyId"], "value": value}}


def renamed(envelope, key_of):
    return {
        part: {key_of(part, name): envelope[part][name] for name in names if name in envelope[part]}
        for part, names in PARTS.items()
    }


def as_json(envelope):
    return renamed(envelope, lambda part, name: name)


def as_compact(envelope):
    parts = renamed(envelope, lambda part, name: PARTS[part][name])
    return {**parts["header"], **parts["body"], "sig": parts["signature"]}


def cbor_head(major, number):
    if number < 24:
        return bytes([major << 5 | number])
    power = next(power for power in range(4) if number < 256 ** 2**power)
    return bytes([major << 5 | 24 + power]) + number.to_bytes(2**power, "big")


def cbor(value):
    if isinstance(value, int):
        return cbor_head(0, value)
    if isinstance(value, str):
        return cbor_head(3, len(value.encode())) + value.encode()
    return cbor_head(5, len(value)) + b"".join(cbor(key) + cbor(item) for key, item in value.items())


def as_binary(envelope):
    fields = {**envelope["header"], **envelope["body"], **envelope["signature"]}
    flags = 8 + sum(1 << bit for bit, name in enumerate(OPTIONAL) if name in fields)

    def texts(names):
        return b"".join(sized(">I", fields[name].encode()) for name in names if name in fields)

    head = b"AIPB" + struct.pack(">BBQI", 1, flags, fields["timestampMs"], fields["ttlMs"])
    return head + texts(REQUIRED + OPTIONAL) + bytes([ALGORITHMS.index(fields["alg"])]) + texts(["keyId", "value"])


def envelope_formats(given):
    envelope = signed(given["envelope"], given["alg"])
    numbered = renamed(envelope, lambda part, name: list(PARTS[part]).index(name) + 1)
    return {
        "signedText": signed_text(envelope),
        "json": minified(as_json(envelope)),
        "compact": minified(as_compact(envelope)),
        "binaryHex": as_binary(envelope).hex(),
        "cborHex": cbor(dict(enumerate(numbered.values(), 1))).hex(),
        "frameHex": frame(1, as_binary(envelope)).hex(),
    }


def json_batch(given):
    envelopes = [signed(envelope, given["alg"]) for envelope in given["envelopes"]]
    return {"json": minified([*map(as_json, envelopes)]), "compact": minified([*map(as_compact, envelopes)])}


def read_binary(data):
    stream = io.BytesIO(data)
    _, _, flags, timestamp, ttl = struct.unpack(">4sBBQI", stream.read(18))

    def texts(names):
        return {name: stream.read(int.from_bytes(stream.read(4), "big")).decode() for name in names}

    fields = texts(REQUIRED + [name for bit, name in enumerate(OPTIONAL) if flags >> bit & 1])
    fields.update(timestampMs=timestamp, ttlMs=ttl, alg=ALGORITHMS[stream.read(1)[0]], **texts(["keyId", "value"]))
    return as_json(dict.fromkeys(PARTS, fields))


def verified(envelope, capability=None):
    need(capability in (None, envelope["body"].get("capability")), "wrong_capability")
    need(envelope == signed(envelope, envelope["signature"]["alg"]), "bad_signature")
    return envelope


def signed_batch(given):
    data = unframed(given)
    stream = io.BytesIO(data)
    label, version, alg, timestamp, ttl, count, *lengths = struct.unpack("<15sBBQII4H", stream.read(41))
    need(label == b"\xffsealwire-batch" and count > 0, "malformed")
    need(version == 1, "unsupported_version")
    rows = [struct.unpack("<BIHH", stream.read(9)) for _ in range(count)]

    def texts(names, lengths):
        found = {name: stream.read(length).decode() for name, length in zip(names, lengths)}
        return {name: text for name, text in found.items() if text or name not in OPTIONAL}

    header = texts(["keyId", "sender", "recipient", "nonce"], lengths)
    bodies = [{"intent": INTENTS[row[0]], **texts(["content", "capability", "correlationId"], row[1:])} for row in rows]
    expected = sign(ALGORITHMS[alg], data[: stream.tell()])
    need(len(data) - stream.tell() == len(expected), "malformed")
    need(stream.read() == expected, "bad_signature")
    del header["keyId"]
    header.update(version="7h3/0.1", timestampMs=timestamp, ttlMs=ttl)
    headers = [{**header, "messageId": f"{header['nonce']}-{index}"} for index in range(count)]
    return {"envelopes": [{"header": header, "body": body} for header, body in zip(headers, bodies)]}


# Canonical JSON, advisories and the audit chain


def ecmascript_number(text):
    value = float(text)
    need(abs(value) != float("inf"), "invalid_number")
    shortest = Decimal(repr(value or 0)).normalize()
    spelling = format(shortest, "f" if -7 < shortest.adjusted() < 21 else "e")
    need(not re.fullmatch(r"-?\d+", text) or shortest == Decimal(text), "invalid_number")
    return spelling


class Number(str):
    """A number, already in its canonical spelling."""


def canonical(value):
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: key.encode("utf-16-be", "surrogatepass"))
        return "{" + ",".join(f"{canonical(key)}:{canonical(value[key])}" for key in keys) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(canonical, value)) + "]"
    need(not (isinstance(value, str) and re.search("[\ud800-\udfff]", value)), "lone_surrogate")
    return value if isinstance(value, Number) else minified(value)


def unique_members(pairs):
    need(len(dict(pairs)) == len(pairs), "duplicate_key")
    return dict(pairs)


def canonicalize(data, integer, fraction):
    try:
        value = json.loads(
            data.decode("utf-8-sig"),
            object_pairs_hook=unique_members,
            parse_int=lambda text: Number(integer(text)),
            parse_float=lambda text: Number(fraction(text)),
            parse_constant=lambda text: need(False, "invalid_json"),
        )
    except UnicodeDecodeError:
        raise Refused("bad_utf8") from None
    except json.JSONDecodeError:
        raise Refused("invalid_json") from None
    return canonical(value)


def canonical_json(given):
    data = given["text"].encode() if "text" in given else bytes.fromhex(given["hex"])
    return {"text": canonicalize(data, ecmascript_number, ecmascript_number)}


def advisory(given):
    return {"text": canonicalize(given["text"].encode(), str, lambda text: need(False, "invalid_number"))}


def decision_hash(given):
    parts = [given["role"], given["check"], canonical(given["input"]), given["result"]]
    return {"hash": sha256("||".join(parts).encode()).hex()}


AUDIT_FIELDS = "id timestampMs type sender path method envelopeId failReason upstream responseStatus".split()
AUDIT_FIELDS += "keyId callId isError count prevHash".split()


def audit_chain(given):
    length, previous = 0, "0" * 64
    for line in given["lines"]:
        entry = json.loads(line)
        if "sealwireAudit" in entry:
            start = {"length": entry["from"]["length"], "hash": entry["from"]["hash"]}
            need(line == minified({"sealwireAudit": 2, "part": entry["part"], "from": start}), "malformed-entry")
            need(start == {"length": length, "hash": previous}, "prev-hash-mismatch")
            continue
        need(isinstance(entry.get("isError", False), bool), "malformed-entry")
        fields = {name: entry[name] for name in AUDIT_FIELDS if name in entry}
        need(line == minified({**fields, "entrySignature": entry["entrySignature"]}), "malformed-entry")
        need(entry["prevHash"] == previous, "prev-hash-mismatch")
        need(entry["entrySignature"] == b64url(sign("ED25519", minified(fields).encode())), "bad-signature")
        previous = sha256((minified(fields) + entry["entrySignature"]).encode()).hex()
        length += 1
    need(length >= given.get("head", {}).get("length", 0), "truncated")
    return {"length": length, "hash": previous}


# Bindings


def digest(hex_text):
    return b64url(sha256(bytes.fromhex(hex_text)))


def http(given):
    request, response = given["request"], given.get("response")
    asked = verified(json.loads(request["envelope"]), "sealwire:http-request/1")
    line = f"{request['method']} {request['target']} {request.get('contentType', '')} {digest(request['bodyHex'])}"
    need(asked["body"]["content"] == line, "binding_mismatch")
    header = asked["header"]
    if response:
        body = verified(json.loads(response["envelope"]), "sealwire:http-response/1")["body"]
        head, location = f"{response['status']} {header['nonce']}", response.get("location", "")
        if body["content"].startswith("2 "):
            line = f"2 {head} {location and digest(location.encode().hex())}   {digest(response['bodyHex'])}"
        else:
            line = f"{head} {location} {digest(response['bodyHex'])}"
        need((body["content"], body["correlationId"]) == (line, header["messageId"]), "binding_mismatch")
    return {"sender": header["sender"]}


def is_same_target(signed_target, target):
    def is_same_unit(ours, theirs):
        byte = unquote_to_bytes(ours)
        fixed = rb"[/\\?#%]" if len(ours) > 1 else rb"[\w.!$&'()*+,;=:@/\\%-]"
        return byte == unquote_to_bytes(theirs) and (len(ours) == len(theirs) or not re.match(fixed, byte))

    def parts(text):
        path, _, query = text.partition("?")
        pairs = [pair.partition("=")[::2] for pair in query.replace("+", " ").split("&") if pair]
        return re.findall("%[0-9A-Fa-f]{2}|.", path), [list(map(unquote_to_bytes, pair)) for pair in pairs]

    (ours, our_query), (theirs, their_query) = parts(signed_target), parts(target)
    return len(ours) == len(theirs) and all(map(is_same_unit, ours, theirs)) and our_query == their_query


def http_respelled(given):
    request, base = given["request"], given.get("basePath", "")
    method, target = verified(json.loads(request["envelope"]), "sealwire:http-request/1")["body"]["content"].split(" ")[:2]
    need(target.startswith(f"{base}/") and is_same_target(target[len(base) :], request["target"]), "binding_mismatch")
    need(method == request["method"] or (method, request["method"]) == ("HEAD", "GET"), "binding_mismatch")
    return {"method": method, "target": target[len(base) :]}


def streamed_body(message, capability):
    """Gives the words of the message's content, and the bytes in its records."""
    envelope, data, records = verified(json.loads(message["envelope"]), capability), bytes.fromhex(message["bodyHex"]), []
    while len(data) >= 8:
        size = 8 + sum(struct.unpack_from("<II", data))
        records, data = [*records, data[:size].hex()], data[size:]
    read = list(read_records(records, "sealwire:http-stream/1", envelope["header"]["nonce"]))
    need([body["content"] for body, _ in read] == ["more"] * (len(read) - 1) + ["last"], "truncated")
    need(not data, "malformed")
    return envelope["body"]["content"].split(" "), b"".join(attachment for _, attachment in read)


def http_stream(given):
    words, data = streamed_body(given["response"], "sealwire:http-response/1")
    head = ["2", str(given["response"]["status"]), json.loads(given["requestEnvelope"])["header"]["nonce"], ""]
    need(words[:4] == head and words[4] in ("", str(len(data))) and words[6:] == ["stream"], "binding_mismatch")
    return {"bodyHex": (gzip.decompress(data) if words[5] == "gzip" else data).hex()}


def http_upload(given):
    request = given["request"]
    words, data = streamed_body(request, "sealwire:http-request/1")
    need(words == [request["method"], request["target"], "", "stream"], "binding_mismatch")
    return {"bodyHex": data.hex()}


def webhook(given):
    alg, body = given["alg"], bytes.fromhex(given["bodyHex"])
    if given["scheme"] == "7h3":
        time = str(SETUP["nowMs"])
        return {"headers": {"x-7h3-ts": time, "x-7h3-sig": b64url(sign(alg, f"{time}.".encode() + body))}}
    time, name = str(SETUP["nowMs"] // 1000), re.sub("[^ -$&-~]", lambda match: quote(match[0]), given["id"])
    value = base64.b64encode(sign(alg, f"{name}.{time}.".encode() + body)).decode()
    signature = f"{'v1' if alg == 'HS256' else 'v1a'},{value}"
    return {"headers": {"webhook-id": name, "webhook-timestamp": time, "webhook-signature": signature}}


def provider_webhook(given):
    scheme, headers, body = given["scheme"], given["headers"], bytes.fromhex(given["bodyHex"])
    name = {"stripe": "stripe-signature", "github": "x-hub-signature-256", "slack": "x-slack-signature"}[scheme]
    need(name in headers, "missing_signature")
    items, prefix, label, member = [headers[name]], "", "sha256=", None
    if scheme == "stripe":
        items = headers[name].split(",")
        times = [item[2:] for item in items if item.startswith("t=")]
        need(len(times) == 1, "malformed")
        time, prefix, label, member = times[0], f"{times[0]}.", "v1=", "id"
    if scheme == "slack":
        time = headers["x-slack-request-timestamp"]
        prefix, label, member = f"v0:{time}:", "v0=", "event_id"
    if prefix:
        need(re.fullmatch("0|[1-9][0-9]{0,14}", time), "malformed")
        ahead = int(time) * 1000 - SETUP["nowMs"]
        need(abs(ahead) <= 300_000, "clock_skew" if ahead > 0 else "expired")
    data = prefix.encode() + body
    need(label + hmac.digest(given["secret"].encode(), data, "sha256").hex() in items, "bad_signature")
    named = member and body.lstrip().startswith(b"{") and json.loads(body).get(member)
    return {"id": named or b64url(sha256(data))}


def queue(given):
    capability = f"sealwire:queue:{given['topic']}" if "topic" in given else "sealwire:queue"
    return {"content": verified(json.loads(given["text"]), capability)["body"]["content"]}


def place(stream, counter, attachment):
    return f"{stream}.{counter}" + (f".{digest(attachment.hex())}" if attachment else "")


def read_records(records_hex, capability, stream):
    for counter, data in enumerate(map(bytes.fromhex, records_hex)):
        seal_length, attachment_length = struct.unpack_from("<II", data)
        attachment = data[8 + seal_length :][:attachment_length]
        body = verified(read_binary(data[8 : 8 + seal_length]), capability)["body"]
        need(body["correlationId"] == place(stream, counter, attachment), "binding_mismatch")
        yield body, attachment


def websocket(given):
    stream = f"{given['openerNonce']}{given['acceptorNonce']}.o"
    records = list(read_records(given["recordsHex"], "sealwire:ws", stream))
    need((records[-1][0]["intent"], records[-1][0]["content"]) == ("CAPS", "end"), "closed")
    messages = [(body, attachment) for body, attachment in records if body["intent"] != "CAPS"]
    return {
        "messages": [
            {"text": body["content"]} if body["intent"] == "TASK" else {"hex": attachment[: int(body["content"])].hex()}
            for body, attachment in messages
        ]
    }


def grpc(given):
    opening = verified(json.loads(given["metadata"]), "sealwire:grpc")
    subject = "stream" if given["streams"] else digest(given["messagesHex"][0])
    need(opening["body"]["content"] == f"v1 {subject} {given['path']}", "binding_mismatch")
    call = opening["header"]["messageId"]
    if given["streams"]:
        records = read_records(given["messagesHex"], "sealwire:grpc", f"{call}.c")
        messages = [(body["content"], attachment) for body, attachment in records]
        need(messages[-1][0] == "end", "binding_mismatch")
    else:
        messages = [("message", bytes.fromhex(given["messagesHex"][0]))]
    common = {"intent": "TASK", "capability": "sealwire:grpc"}
    return {
        "echoBodies": [
            {**common, "content": content, "correlationId": place(f"{call}.s", counter, data)}
            for counter, (content, data) in enumerate(messages)
        ]
    }


# Key documents, and fetchproxy and the vault as far as they go without AES-GCM and X25519


def key_document(given):
    key, now = KEYS["ED25519"], SETUP["nowMs"]
    entry = dict(id=given["sender"], keyId=key["keyId"], algorithm="Ed25519", publicKey=key["publicKey"])
    entry["created"] = given["notBeforeMs"]
    if "notAfterMs" in given:
        entry["expires"] = given["notAfterMs"]
        if entry["expires"] <= now:
            entry.update(revoked=True, revokedAt=entry["expires"])
    if given["status"] == "revoked":
        entry["revoked"] = True
    return {"version": "7h3/0.1", "updated": now, "keys": [entry]}


def fetchproxy_handshake(given):
    (server_id, server_nonce, server_key), (extension_id, extension_nonce, extension_key) = (
        [bytes.fromhex(given[side][name]) for name in ("identityHex", "nonceHex", "sessionPubHex")]
        for side in ("server", "extension")
    )
    nonces = server_nonce + extension_nonce
    salt = sha256(nonces + server_key + extension_key)
    extracted = hmac.digest(salt, bytes.fromhex(given["testSharedSecretHex"]), "sha256")
    pair_digest = sha256(b"fetchproxy/4/pair\0" + server_id + extension_id + nonces + server_key)
    digits = f"{int.from_bytes(pair_digest[:8], 'big') % 10**8:08}"
    return {
        "helloPayloadHex": (given["mcpId"].encode() + server_nonce + server_key + extension_nonce).hex(),
        "readyPayloadHex": (nonces + extension_key + server_key).hex(),
        "sessionKeyHex": hmac.digest(extracted, b"fetchproxy/4.0.0/session\x01", "sha256").hex(),
        "pairCode": f"{digits[:4]}-{digits[4:]}",
    }


def fetchproxy_aad(given):
    return {"hex": "fetchproxy/4/frame\0{mcpId}\0{seq}\0{direction}".format(**given).encode().hex()}


def vault_aad(given):
    counters = struct.pack(">qq", given["payloadVersion"], given["keyEpoch"])
    return {"hex": (given["repoId"].encode() + b"\x1f" + counters).hex()}


def vault_token(given):
    order = "v ed25519PublicKey x25519PublicKey host repoId schemeId keyEpoch issuerJwksUrl".split()
    return {"token": b64url(minified({name: given[name] for name in order if name in given}).encode())}


def vault_address(given):
    return {"text": f"avp://{given['host']}/" + quote(given["repoId"], safe="!'()*")}


def vault_key_binding(given):
    message = "{ed25519PublicKey}|{x25519PublicKey}".format(**given).encode()
    return {"signature": base64.b64encode(sign("ED25519", message)).decode()}


KINDS = {
    "crc32c": lambda given: {"crc": crc32c(bytes.fromhex(given["hex"]))},
    "frame": lambda given: {"hex": frame(given["type"], bytes.fromhex(given["payloadHex"])).hex()},
    "read-frame": read_frame,
    "record": record,
    "agent-message": agent_message,
    "dictionary": dictionary,
    "decompress": lambda given: {"hex": decompress(entries_of(given), bytes.fromhex(given["hex"])).hex()},
    "shadow-mask": shadow_mask,
    "envelope": envelope_formats,
    "json-batch": json_batch,
    "compressed-frame": lambda given: {"envelope": verified(read_binary(unframed(given)))},
    "signed-batch": signed_batch,
    "canonical-json": canonical_json,
    "advisory": advisory,
    "decision-hash": decision_hash,
    "audit-chain": audit_chain,
    "http": http,
    "http-respelled": http_respelled,
    "http-stream": http_stream,
    "http-upload": http_upload,
    "webhook": webhook,
    "provider-webhook": provider_webhook,
    "queue": queue,
    "websocket": websocket,
    "grpc": grpc,
    "fetchproxy-handshake": fetchproxy_handshake,
    "fetchproxy-aad": fetchproxy_aad,
    "key-document": key_document,
    "vault-aad": vault_aad,
    "vault-invite-request": vault_token,
    "vault-locator": vault_token,
    "vault-address": vault_address,
    "vault-key-binding": vault_key_binding,
}


def verdict(case):
    if case["kind"] not in KINDS:
        return "SKIP"
    try:
        found = KINDS[case["kind"]](case["given"])
    except Refused as refusal:
        found = {"error": str(refusal)}
    except (LookupError, ValueError, struct.error):
        return "FAIL"
    return "PASS" if found == case["expect"] else "FAIL"


def main():
    counts = {"PASS": 0, "FAIL": 0, "SKIP": 0}
    for path in sorted(FOLDER.glob("*.json")):
        vectors = json.loads(path.read_bytes())
        if vectors["sealwireVectors"] != 1:
            sys.exit(f"{path.name} is of a version that this checker does not know")
        for case in vectors.get("cases", []):
            result = verdict(case)
            counts[result] += 1
            print(f"[{result}] {case['kind']}: {case['name']}")
    print("{PASS} passed, {FAIL} failed, {SKIP} skipped".format(**counts))
    sys.exit(1 if counts["FAIL"] or not counts["PASS"] else 0)


if __name__ == "__main__":
    main()
