"""Recovery of a form that was posted after its user's session expired.

The form token identifies its owner, `storage` stores it while they log in again, and
`responses.restore_form` binds the page's form to it. Nothing is saved until they post it again.
"""
