"""The ctypes mirror of kernels/include/ulpgate/target.h and of the DLPack structures in it."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
    memmove,
)

TARGET_ABI = 1
MESSAGE_SIZE = 2048
DL_ONEAPI = 14
DL_BOOL, DL_FP4_E2M1 = 6, 17
DL_FP8_E4M3, DL_FP8_E4M3_UZ, DL_FP8_E5M2, DL_FP8_E5M2_UZ, DL_FP8_E8M0 = range(10, 15)
POISON, POISON_BYTE = 0xFFE5, 0xFF

DONE, DECLINED, FAILED, DEVICE_LOST, OVERRAN = range(5)
ROLE_INPUT, ROLE_OUTPUT, ROLE_UPSTREAM, ROLE_GRADIENT = range(4)
ARGUMENT_NEEDS_GRADIENT, ARGUMENT_OPTIONAL = 1, 2
SETTING_NUMBER, SETTING_INTEGER, SETTING_WORD, SETTING_OFF, SETTING_FLAG = range(5)
OFFERS_FP32, OFFERS_BF16, OFFERS_FP16 = 1, 2, 4
KERNEL_STRIDED, KERNEL_ALLOCATES = 1, 2


class DLDevice(Structure):
    _fields_ = (("device_type", c_int), ("device_id", c_int))


class DLDataType(Structure):
    _fields_ = (("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16))


class DLTensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", DLDevice),
        ("ndim", c_int),
        ("dtype", DLDataType),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class DLManagedTensor(Structure):
    _fields_ = (("dl_tensor", DLTensor), ("manager_ctx", c_void_p), ("deleter", c_void_p))


class Argument(Structure):
    _fields_ = (("name", c_char_p), ("role", c_uint32), ("flags", c_uint32), ("tensor", DLTensor))


class Setting(Structure):
    _fields_ = (("name", c_char_p), ("kind", c_uint32), ("number", c_double), ("word", c_char_p))


# A `char *` that is written to is a c_void_p: ctypes would copy a c_char_p into bytes.
class Call(Structure):
    _fields_ = (
        ("size", c_uint32),
        ("op", c_char_p),
        ("kernel_data", c_void_p),
        ("arguments", POINTER(POINTER(Argument))),
        ("settings", POINTER(POINTER(Setting))),
        ("message", c_void_p),
    )


Forward = CFUNCTYPE(c_int, POINTER(Call), POINTER(c_void_p))
Backward = CFUNCTYPE(c_int, POINTER(Call), c_void_p)
Release = CFUNCTYPE(None, c_void_p)


class Kernel(Structure):
    _fields_ = (
        ("size", c_uint32),
        ("op", c_char_p),
        ("dtypes", c_uint32),
        ("flags", c_uint32),
        ("options", c_char_p),
        ("clobbers", c_char_p),
        ("no_gradients", c_char_p),
        ("note", c_char_p),
        ("data", c_void_p),
        ("forward", Forward),
        ("backward", Backward),
        ("release", Release),
        ("define", c_void_p),
        ("definition", c_char_p),
    )


Allocate = CFUNCTYPE(c_void_p, c_size_t)
Deallocate = CFUNCTYPE(None, c_void_p)
Upload = CFUNCTYPE(c_int, c_void_p, c_size_t, c_void_p, c_size_t, c_void_p)
Download = CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t, c_size_t, c_void_p)
Synchronize = CFUNCTYPE(c_int, c_void_p)


class Device(Structure):
    _fields_ = (
        ("size", c_uint32),
        ("where", DLDevice),
        ("name", c_char_p),
        ("allocate", Allocate),
        ("deallocate", Deallocate),
        ("upload", Upload),
        ("download", Download),
        ("synchronize", Synchronize),
    )


WriteReproducer = CFUNCTYPE(c_int, c_char_p, c_char_p, c_void_p)
PrecisionSettings = CFUNCTYPE(c_void_p)
TurnOff = CFUNCTYPE(c_int, c_uint32)


class Target(Structure):
    _fields_ = (
        ("abi", c_uint32),
        ("size", c_uint32),
        ("version", c_char_p),
        ("kernels", POINTER(POINTER(Kernel))),
        ("device", POINTER(Device)),
        ("environment", POINTER(c_char_p)),
        ("call_cost", c_double),
        ("row_cost", c_double),
        ("element_cost", c_double),
        ("write_reproducer", WriteReproducer),
        ("precision_settings", PrecisionSettings),
        ("turn_off", TurnOff),
    )


Compiling = CFUNCTYPE(None, c_int)


class Host(Structure):
    _fields_ = (
        ("abi", c_uint32),
        ("size", c_uint32),
        ("target", c_char_p),
        ("device", c_char_p),
        ("message", c_void_p),
        ("compiling", Compiling),
        ("may_compile", CFUNCTYPE(c_int, c_uint64)),
        ("configuration", CFUNCTYPE(c_int, c_char_p, c_int, POINTER(c_int))),
        ("configured", CFUNCTYPE(None, c_char_p, c_int, c_char_p)),
    )


class Chooser:
    """The host's choice of configurations."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def configuration(self, kernel: str, count: int, has_new_key: bool) -> tuple[int, bool]:
        tunes = c_int()
        return self._host.configuration(encode(kernel), count, tunes), bool(tunes)

    def configured(self, kernel: str, number: int, words: str) -> None:
        self._host.configured(encode(kernel), number, encode(" ".join(words.split())))


Open = CFUNCTYPE(c_void_p, POINTER(Host))


def encode(text: str) -> bytes:
    """Valid UTF-8 with no null inside, whatever the text: it ends up in JSON."""
    return text.replace("\0", "\\0").encode(errors="backslashreplace")


def say(message: int, text: str) -> None:
    """Fills in a message buffer, cutting the text between characters if it is too long."""
    fitting = encode(text)[: MESSAGE_SIZE - 1].decode(errors="ignore").encode() + b"\0"
    memmove(message, fitting, len(fitting))
