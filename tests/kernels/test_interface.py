"""The public headers serve C++, and plug-ins from earlier and later releases."""

import subprocess

import pytest
from support.command import ROOT

INCLUDES = [f"-I{ROOT}/kernels/include", f"-I{ROOT}/oracle/include"]

# The tail stands for a field of a later header.
PLUGIN = """
#include <ulpgate/op.h>
#include <ulpgate/target.h>

static void define(ug_graph *g)
{
    ug_node x = ug_input(g, "x", UG_SHAPE(ug_dim_feature(g, "width")));
    ug_output(g, "y", ug_mul(x, ug_option(g, "factor", UG_CHOICES(2, 0.5))));
}

static ug_status forward(const ug_call *call, void **context)
{
    (void)context;
    return ug_say(UG_DECLINED, call->message, "only to be listed");
}

static struct { ug_kernel known; long tail; } kernel;
static const ug_kernel *const kernels[] = {&kernel.known, NULL};
static ug_target target;

const ug_target *ulpgate_open(const ug_host *host)
{
    (void)host;
    kernel.known.size = sizeof kernel;
    kernel.known.op = "scaled";
    kernel.known.dtypes = UG_OFFERS_FP32;
    kernel.known.options = "factor";
    kernel.known.forward = forward;
    kernel.known.define = define;
    target.abi = UG_TARGET_ABI;
    target.size = sizeof target;
    target.kernels = kernels;
    CHANGE;
    return &target;
}
"""


def list_plugin(ulpgate, change="", compiler=("cc", "-std=c11", "-Wpedantic")):
    (ulpgate.folder / "plugin.c").write_text(PLUGIN.replace("CHANGE;", change))
    flags = ["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-fvisibility=hidden", *INCLUDES]
    subprocess.run([*compiler, *flags, "plugin.c", "-o", "p.so"], cwd=ulpgate.folder, check=True)
    return ulpgate("list", "--target", "./p.so")


def test_a_plug_in_in_cpp_defines_its_own_op(ulpgate):
    run = list_plugin(ulpgate, compiler=("c++", "-std=c++17"))
    assert run.status == 0 and "2, 0.5" in run.out, run


@pytest.mark.parametrize(
    "change",
    [
        pytest.param("", id="later"),
        pytest.param(
            "target.size = offsetof(ug_target, device); target.device = (void *)1;", id="earlier"
        ),
    ],
)
def test_structures_of_another_size_load(ulpgate, change):
    run = list_plugin(ulpgate, change)
    assert run.status == 0 and "scaled" in run.out, run


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("kernel.tail = 1;", "its ug_kernel uses a part of the target interface that is newer"),
        ("kernel.known.flags = 4;", "its ug_kernel.flags uses a part"),
        ("target.size = 1u << 30;", "set it to sizeof(ug_target)"),
    ],
)
def test_what_this_release_does_not_know_is_refused_and_not_ignored(ulpgate, change, words):
    run = list_plugin(ulpgate, change)
    assert run.status == 3 and words in run.err, run
