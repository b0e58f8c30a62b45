"""Prototype files of both forms."""

MSOPGEN = [
    {
        "op": "ScaleCustom",
        "language": "cpp",
        "input_desc": [
            {"name": "x", "param_type": "required", "format": ["ND", "ND", "ND"], "type": ["fp16", "float", "int8"]},
            {"name": "bias", "param_type": "optional", "format": ["ND"], "type": ["float32"]},
        ],
        "output_desc": [{"name": "y", "format": ["ND"], "type": ["half", "fp32", "int8"]}],
        "attr": [
            {"name": "factor", "param_type": "optional", "type": "float", "default_value": "0.5"},
            {"name": "axes", "param_type": "required", "type": "listInt"},
        ],
    }
]
TUTORIAL = {
    "opName": "AddDynamic",
    "inputDesc": [
        {"name": name, "dtype": "float16", "format": "NCHW", "shape": ["N", "C", "H", "W"]} for name in ("a", "b")
    ],
    "outputDesc": [{"name": "c", "dtype": "float16", "format": "NCHW", "shape": ["N", "C", "H", "W"]}],
}
