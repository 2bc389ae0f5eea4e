#!/usr/bin/env python3
"""A sparse wgmma reads its word of places while it runs. This follows every path from one to the wait that
completes it, and fails if anything there writes that register, which only a card would otherwise show.

usage: places.py LIBRARY
"""

import re
import shutil
import subprocess
import sys

KERNELS = [f"tb_sm90_sparse_{x}" for x in ("128x256", "128x64", "promoted_128x256", "integer_128x256")]
INSTRUCTION = re.compile(r"/\*([0-9a-f]+)\*/\s+(@\S+\s+)?(\S+)\s*(.*?)\s*;")
INSTRUCTION_BYTES = 16


def written(opcode, operands):
    first = re.match(r"(?:P\w, )?R(\d+)\b", operands)
    if not first or opcode.startswith(("ISETP", "FSETP", "R2UR", "WARPSYNC", "BAR")):
        return range(0)
    width = 4 if re.search(r"\.(128|4)\b", opcode) else 2 if re.search(r"\.(64|2|WIDE)\b|CS2R", opcode) else 1
    return range(int(first[1]), int(first[1]) + width)


def overwrites(code, start):
    """Groups count as committed from that of the wgmma at `start` on."""
    register = int(re.findall(r"\bR(\d+)", code[start][2])[-1])
    seen, to_visit = set(), [(start, 0)]
    while to_visit:
        address, groups = state = to_visit.pop()
        if state in seen:
            continue
        seen.add(state)
        predicate, opcode, operands = code[address]
        if "GMMA" in opcode:
            groups = min(groups + ("gsb0" in operands), 8)
        elif opcode.startswith("WARPGROUP.DEPBAR") and groups > int(operands.split()[-1], 16):
            continue
        elif register in written(opcode, operands) or opcode.startswith(("BRX", "CALL", "RET", "EXIT")):
            yield f"{opcode} {operands} at {address:#x} while {start:#x} reads R{register}"
            continue
        if opcode.startswith("BRA"):
            to_visit.append((int(operands.split()[-1], 16), groups))
        if not opcode.startswith("BRA") or predicate or "," in operands:
            to_visit.append((address + INSTRUCTION_BYTES, groups))


def faults_in(sass):
    code = {int(address, 16): rest for address, *rest in INSTRUCTION.findall(sass)}
    products = [address for address, (_, opcode, _) in code.items() if re.search(r"GMMA.*\.SP", opcode)]
    return [fault for at in products for fault in overwrites(code, at)] if products else ["no sparse wgmma"]


def main():
    if not (shutil.which("cuobjdump") and shutil.which("nvdisasm")):
        print("skipped: cuobjdump and nvdisasm are not both on PATH")
        return 77
    dump = ["cuobjdump", "--dump-sass", "--function", ",".join(KERNELS), sys.argv[1]]
    _, *parts = re.split(
        r"Function : (\w+)", subprocess.check_output(dump, stderr=subprocess.DEVNULL, text=True)
    )
    sass = dict(zip(parts[::2], parts[1::2], strict=True))
    faults = [f"{kernel}: {fault}" for kernel in KERNELS for fault in faults_in(sass[kernel])]
    print("\n".join(faults))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
