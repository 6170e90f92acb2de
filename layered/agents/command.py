"""Any program: the prompt on stdin, the reply on stdout, and failure as a non-zero exit."""

import codecs

from layered.agents.messages import Ended
from layered.agents.output import Capture
from layered.agents.protocol import Turn

LONGEST_REPLY = 200 * 1024


def converse(turn: Turn) -> None:
    reply = Capture(LONGEST_REPLY)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    with turn.start(turn.settings.command) as child:
        child.send(turn.call.prompt.encode(errors="replace"), last=True)
        try:
            while data := child.read():
                reply.add(data)
                turn.stream(decoder.decode(data))
        finally:
            turn.reply.text = reply.text(turn.clean)
        if child.code:
            raise Ended
