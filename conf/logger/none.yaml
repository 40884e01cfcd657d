# result.json still holds the curves.
_target_: null
