"""Any program: the prompt on stdin, the reply on stdout, and failure as a non-zero exit."""

import codecs

from layered.agents.messages import Ended
from layered.agents.protocol import LONGEST_REPLY
from layered.agents.turn import Turn
from layered.messages import _
from layered.system.output import Capture
from layered.system.process import Child

_QUIET_S = 8


def converse(turn: Turn) -> None:
    reply = Capture(LONGEST_REPLY)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    with turn.start(turn.settings.command) as child:
        child.send(turn.call.prompt.encode(errors="replace"), last=True)
        try:
            while data := _read(turn, child, reply):
                reply.add(data)
                turn.stream(decoder.decode(data))
        finally:
            turn.reply.text = reply.text(turn.clean)
        if child.code:
            raise Ended


def _read(turn: Turn, child: Child, reply: Capture) -> bytes:
    """Read the program's next output.

    Returns no bytes when the program has ended, or has gone quiet after a whole reply.
    """
    if child.wait_for_output(_QUIET_S) or not turn.call.is_whole(reply.text(turn.clean)):
        return child.read()
    turn.note("warning", _("it has answered but does not exit, so it is ended"))
    return b""
