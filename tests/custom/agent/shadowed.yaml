defaults: [base/table, _self_]
_target_: plain.shadowed
