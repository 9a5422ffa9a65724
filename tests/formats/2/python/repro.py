"""running_sum in fp32: y has wrong values. Run this with python or pytest."""
import sys, types, unittest, torch

def test_running_sum_d62e():
    sys.path.insert(1, "/home/user")
    stand_in = types.SimpleNamespace(kernel=lambda *a, **k: lambda f: f, Unsupported=unittest.SkipTest)
    sys.modules.setdefault("ulpgate", stand_in)  # for the kernel's decorator
    torch.manual_seed(0)  # for whatever its file draws
    from mine import running_sum
    x = torch.ones(1, 9)
    try:
        y = running_sum(x)
    except (AssertionError, ValueError, NotImplementedError) as why: raise unittest.SkipTest(why)  # a kernel may refuse
    exact = torch.tensor([[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0]], dtype=torch.float64)
    allowed = torch.tensor([[7.5e-06, 7.6e-06, 7.6e-06, 7.7e-06, 7.8e-06, 1.1e-05, 1.3e-05, 1.3e-05, 1.4e-05]],
        dtype=torch.float64)
    assert y.shape == exact.shape and y.dtype == torch.float32, f"y is {y.shape, y.dtype}"
    wrong = ~((y - exact).abs() <= allowed)
    assert not wrong.any(), f"y is wrong in {wrong.sum()} element(s): got {y[wrong][0]}, exact {exact[wrong][0]}"

if __name__ == "__main__":
    try: sys.stderr = sys.stdout; test_running_sum_d62e(); print("The fault does not show.")
    except unittest.SkipTest as why: print("The kernel declines it:", why)
    except (ImportError, OSError) as why: print("Cannot run:", why); sys.exit(3)
