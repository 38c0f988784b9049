"""What stands in the place of content that an owner erased."""

from orchestrator.text.jsontext import JSONObject

# These are the inputs of an erased case or job. As part of the content, the mark survives copies, exports and restores.
ERASED_INPUTS: JSONObject = {"setpoint.erased": True}
ERASED_TEXT = "(erased)"


def is_erased(inputs: JSONObject) -> bool:
    return inputs == ERASED_INPUTS
