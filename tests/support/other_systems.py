"""Run the tour and some hostile chains, compile their stages for other systems, and print a report."""

import json
import os
import re
import sys
from collections import defaultdict
from pathlib import Path

import llvmlite.binding as llvm

from warpfold.backends import cpu
from warpfold.jit.llvm import target

from tests.support import hostile

X86 = target.NAME, target._FEATURES
SYSTEMS = {
    "x86_64-pc-windows-msvc-elf": X86,  # llvmlite loads ELF there too
    "x86_64-apple-darwin": X86,
    "arm64-apple-darwin": ("apple-m1", ""),
    "aarch64-unknown-linux-gnu": ("generic", "+neon"),
}
VARIANTS = 2


def called(source, triple):
    """Compile the IR for this system, and return the symbols that its machine code leaves to the loader."""
    machine = llvm.Target.from_triple(triple).create_target_machine(*SYSTEMS[triple], opt=2, jit=True)
    module = target.optimise(source, machine)
    assert machine.emit_object(module.clone())
    text = machine.emit_assembly(module)
    defined = set(re.findall(r"^([\w.$]+):", text, re.MULTILINE))
    used = re.findall(
        r"^\s+(?:movabsq\s+\$|callq?\s+|bl\s+|mov[zk]\s.*:abs_g0_nc:|adrp\s+\w+, )([A-Za-z_][\w.]*)", text, re.M
    )
    return {name.removeprefix("_" * ("apple" in triple)) for name in set(used) - defined}


def main(chains):
    sources = defaultdict(list)
    object_code = target.object_code

    def noting(source):
        code = object_code(source)  # it raises if this processor can't run the code
        sources[re.search(r'define .*@"(\w+)_\w{16}"', source)[1]].append(source)
        return code

    os.environ["WARPFOLD_CACHE"] = "off"
    target.object_code = noting
    hostile.tour()
    ran = hostile.main(0, chains)
    text = "".join(path.read_text("utf-8") for path in Path(cpu.__file__).parent.rglob("*.py"))
    report = {"ran": ran, "unused": sorted(set(re.findall(r"@stage\ndef (\w+)", text)) - sources.keys())}
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    for triple in SYSTEMS:
        suited = {
            name: [s for s in variants if "x86" in triple or "llvm.x86" not in s] for name, variants in sources.items()
        }
        symbols = [called(source, triple) for variants in suited.values() for source in variants[:VARIANTS]]
        report[triple] = {
            "left out": [name for name, variants in suited.items() if not variants],
            "calls": sorted(set().union(*symbols)),
        }
    print(json.dumps(report))


if __name__ == "__main__":
    main(int(sys.argv[1]))
