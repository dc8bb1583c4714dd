"""The commands `chanalg prove` and `chanalg verify`."""

from __future__ import annotations

import re
from pathlib import Path

import click

from chanalg import InputError
from chanalg_plugins import proofs


@click.command()
@click.argument("claim")
@click.option("-q", type=int, default=3, show_default=True, help="The alphabet size, from 2 to 4.")
@click.option("--over", metavar="d=LOW:HIGH", help="Prove it for every value in this range.")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write the certificate here."
)
def prove(claim: str, q: int, over: str | None, output: Path | None) -> None:
    """Prove a claim rigorously, or say why not.

    CLAIM is a comparison of measures of iterates and limits, fix(f) == Trivial, stable(f) or irrelevant(f).
    """
    ranged = re.fullmatch(r"\s*(\w+)\s*=([^:]+):([^:]+)", over or "")
    if over is not None and not ranged:
        raise InputError(f"--over needs a name and two ends, not {over!r}", hint="write --over d=4.2:5")
    if output and not output.parent.is_dir():
        raise InputError(f"cannot write {output}: its folder does not exist")
    proof = proofs.prove(claim, q, {ranged[1]: (ranged[2].strip(), ranged[3].strip())} if ranged else None)
    click.echo(str(proof))
    if output:
        proof.save(output)


@click.command()
@click.argument("certificate", type=click.Path(dir_okay=False, path_type=Path))
def verify(certificate: Path) -> None:
    """Check a certificate, and print what it proves."""
    click.echo(str(proofs.verify(certificate)))
