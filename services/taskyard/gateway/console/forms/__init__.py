"""The forms in which records are created and edited. Each is a table of fields, and one template draws all.

A field's control follows from its type in the protos. In the browser, `record-form.js` fills the controls
from the stored record, and sends back those that were changed.
"""

from taskyard.gateway.console.forms import agents, places, team, work

FORMS = {form.kind: form for module in (agents, places, team, work) for form in module.FORMS}
