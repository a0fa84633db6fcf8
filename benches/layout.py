#!/usr/bin/env python3
"""Compares the layout strategies on libraries or RyuJIT listings, and checks them with GNU objdump and GNU as."""

import argparse
import json
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

MITIGATION = ["-c", "jcc", "--set", "jcc-align.min-weight=0"]
ALL_BRANCHES = ["-malign-branch-boundary=32", "-malign-branch=jcc+fused+jmp+call+ret+indirect"]
LINE = re.compile(r"\s*([0-9a-f]+):\t([0-9a-f ]+)\t(?:cs )*(\S+) *([^\t#]*)(.*)")
UNFUSED = {"test": "", "and": "", "cmp": "o no s ns p np", "add": "o no s ns p np", "sub": "o no s ns p np"}
UNFUSED |= dict.fromkeys(["inc", "dec"], "o no s ns p np b ae a be")


class Instruction(NamedTuple):
    start: int
    end: int
    mnemonic: str
    operands: str
    is_relocated: bool
    starts_method: bool


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, check=True).stdout


def decode(path: Path) -> Iterator[Instruction]:
    starts_method = False
    for line in output_of("objdump", "-drw", "-M", "intel", "-j", ".text", path).splitlines():
        if match := LINE.match(line):
            start = int(match[1], 16)
            end = start + len(match[2].split())
            yield Instruction(start, end, match[3], match[4].strip(), "R_X86_64" in match[5], starts_method)
        starts_method = line.endswith(">:")


def fuses(first: Instruction, jump: Instruction) -> bool:
    if first.mnemonic not in UNFUSED or jump.mnemonic[0] != "j" or jump.mnemonic == "jmp":
        return False
    has_memory, has_immediate = "PTR" in first.operands, re.search(r",(0x[0-9a-f]+|\d+)$", first.operands)
    writes_memory = first.mnemonic not in ("cmp", "test") and re.match(r"\w+ PTR", first.operands)
    is_plain = not (has_memory and has_immediate or writes_memory or "rip" in first.operands)
    return is_plain and jump.mnemonic[1:] not in UNFUSED[first.mnemonic].split()


def hits(path: Path) -> int:
    code, count = list(decode(path)), 0
    for before, branch in zip(code[:1] + code, code, strict=False):
        if branch.mnemonic[0] == "j" or branch.mnemonic in ("call", "ret"):
            count += (before if fuses(before, branch) else branch).start // 32 != branch.end // 32
    return count


def assembly_text(path: Path) -> str:
    """The same instructions for GNU as, with a label before each so that it can size and move them."""
    lines, method = [".intel_syntax noprefix"], 0
    for at in decode(path):
        operands = at.operands
        if at.starts_method:
            lines += [f".size m{method}, .-m{method}"] * (method > 0) + [".p2align 4", f"m{method + 1}:"]
            method += 1
        if target := re.match(r"([0-9a-f]+) <", operands):
            operands = "elsewhere" if at.is_relocated or at.mnemonic == "call" else f".L{target[1]}"
        elif at.is_relocated:
            operands = re.sub(r",0x0$", ",OFFSET elsewhere", operands.replace("+0x0]", "+elsewhere]"))
        lines.append(f".L{at.start:x}: " + ("" if at.mnemonic == "int3" else f"{at.mnemonic} {operands}"))
    text = "\n".join([*lines, f".size m{method}, .-m{method}\n"])
    targets = set(re.findall(r" (\.L\w+)$", text, re.MULTILINE))
    # A label between two instructions would keep them from fusing.
    return re.sub(r"^(\.L\w+): ", lambda label: label[0] * (label[1] in targets), text, flags=re.MULTILINE)


def method_bytes(path: Path) -> int:
    symbols = (line.split() for line in output_of("nm", "-S", "--defined-only", path).splitlines())
    return sum(int(words[1], 16) for words in symbols if len(words) == 4)


def growth_under_as(plain: Path) -> float:
    source, sizes = plain.with_suffix(".s"), []
    source.write_text(assembly_text(plain))
    for flags in [[], ALL_BRANCHES]:
        subprocess.run(["as", *flags, source, "-o", source.with_suffix(".as.o")], check=True)
        sizes.append(method_bytes(source.with_suffix(".as.o")))
    return sizes[1] / sizes[0] - 1


def totals(passlab: str, path: Path, flags: list[str]) -> Counter[str]:
    report = json.loads(output_of(passlab, "score", path, "--format", "json", *flags))
    sums = Counter({"between": report["bytes_between_methods"]})
    for method in report["methods"]:
        sums.update(method["counters"], **{key: method[key] for key in ["hot_bytes", "executed_nops", "jcc_hits"]})
        sums["misplaced"] += sum(loop["extra_blocks"] > 0 for loop in method["loops"])
    return sums


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", type=Path)
    parser.add_argument("--passlab", default=str(Path(__file__).resolve().parents[1] / "target/release/passlab"))
    arguments = parser.parse_args()
    passlab, path, folder = arguments.passlab, arguments.input, tempfile.TemporaryDirectory()
    built, unpadded = Path(folder.name) / "built.o", ["-c", "default", "--disable", "loop-align"]
    plain = totals(passlab, path, unpadded)
    print(f"unpadded: {plain['hot_bytes']} hot bytes, {plain['jcc_hits']} hits, {plain['between']} between methods")
    output_of(passlab, "asm", path, "-o", built, *unpadded)
    if path.suffix == ".dll":
        print(f"objdump finds {hits(built)} hits; GNU as grows the code by {growth_under_as(built):.2%}")
    for strategy in ["retry", "cheapest"]:
        flags = [*MITIGATION, "--set", f"settle-padding.strategy={strategy}"]
        sums = totals(passlab, path, flags)
        output_of(passlab, "asm", path, "-o", built, *flags)
        print(
            f"{strategy}: grows by {sums['hot_bytes'] / plain['hot_bytes'] - 1:.2%}; objdump finds {hits(built)} hits"
        )
        for key, value in sorted(sums.items()):
            if "." not in key or key.split(".")[0] in ("loop-align", "jcc-align", "settle-padding"):
                print(f"  {key}: {value:.0f}")


if __name__ == "__main__":
    main()
