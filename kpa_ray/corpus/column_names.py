"""The names that columns go by."""

# The other names under which a column is recognised, when none has its own name.
ALIASES = {
    "argument": ("arguments", "text", "comment", "comments", "comment-body", "response", "answer"),
    "arg_id": ("argument_id", "comment_id", "response_id", "id"),
    "key_point": ("key_points", "theme", "text"),
    "key_point_id": ("kp_id", "theme_id", "id"),
}
DESCRIPTIONS = "description", "definition"
# In a codebook these name the theme, but in a table of pairs they mean something else.
LABEL_NAMES = "key_point_text", "label", "statement", "name", "category"
