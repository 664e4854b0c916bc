"""Tests the parts of the agent that need no framework. Run it with the agent's sources on PYTHONPATH."""

import json
import random
import tracemalloc
import unittest

from _gpuscope.protocol import MOST_LINE_BYTES, MOST_SITES
from _gpuscope.pytorch.listing import Lister
from _gpuscope.pytorch.sites import Site, SiteTable, to_messages
from _gpuscope.pytorch.steps import Steps
from _gpuscope.rise import Rise, RiseWatch
from _gpuscope.window import StackWindow

MIB = 2**20
GIB = 2**30


def first_rise(readings):
    watch = RiseWatch(steep_bytes=160 * MIB)
    return next((index for index, live in enumerate(readings) if watch.add(live)), None)


class Rises(unittest.TestCase):
    def test_steady_leaks(self):
        self.assertEqual(first_rise(GIB + step * MIB for step in range(99)), 4)
        self.assertEqual(first_rise(GIB + step * 200 * MIB for step in range(99)), 2)
        self.assertLess(first_rise(GIB + step * 512 for step in range(9999)), 5000)

    def test_one_jump_an_epoch(self):
        self.assertEqual(first_rise(GIB + step // 1000 * 50 * MIB for step in range(9999)), 4000)

    def test_leak_under_noise(self):
        for seed in range(20):
            noise = random.Random(seed)
            self.assertLess(first_rise(step * MIB + noise.randrange(250 * MIB) for step in range(999)), 400)

    def test_leak_after_a_larger_phase(self):
        self.assertLess(first_rise([4 * GIB] * 500 + [GIB + step * MIB for step in range(99)]), 525)

    def test_noise_seldom_rises(self):
        rises = 0
        for seed in range(20):
            noise, watch = random.Random(seed), RiseWatch(steep_bytes=160 * MIB)
            rises += any(watch.add(noise.randrange(250 * MIB)) for _ in range(5000))
        self.assertLessEqual(rises, 4)

    def test_warm_up_is_no_rise(self):
        self.assertIsNone(first_rise([GIB, 3 * GIB, 3 * GIB + MIB] + [3 * GIB + 2 * MIB] * 5000))


class Windows(unittest.TestCase):
    def test_a_day_of_leaking_has_stacks_for_little_of_it(self):
        window, open_s, openings = StackWindow(urgent_bytes=GIB), 0, []
        for now_s in range(86_400):
            was_open = window.is_open
            window.consider(Rise(4, steep=False), now_s, now_s)
            openings += [now_s] * (window.is_open and not was_open)
            if window.is_open:
                open_s += 1
                if window.wants_list(now_s, now_s):
                    window.listed(now_s, now_s)
                if window.is_spent(now_s):
                    window.close(now_s)
        self.assertLess(open_s, 864)
        self.assertGreater(openings[-1], 86_400 - 3700)

    def test_a_filling_card_ends_a_rest(self):
        window = StackWindow(urgent_bytes=GIB)
        window.consider(Rise(4, steep=False), GIB, 0)
        window.wants_list(GIB, 1)
        window.close(3)
        window.consider(Rise(2, steep=True), GIB + MIB, 4)
        self.assertFalse(window.is_open)
        window.consider(Rise(2, steep=True), 2 * GIB, 5)
        self.assertTrue(window.is_open)


class Optimizer:
    pass


class Counting(unittest.TestCase):
    def test_a_critic_that_steps_five_times_a_round(self):
        steps, critic, generator = Steps(), Optimizer(), Optimizer()
        ends = [steps.optimizer_stepped(each) for _ in range(10) for each in [critic] * 5 + [generator]]
        self.assertEqual(ends[6:], ([False] * 5 + [True]) * 9)

    def test_a_sweep_adds_up(self):
        steps = Steps()
        for optimizer in [Optimizer() for _ in range(3)]:
            for _ in range(10):
                steps.optimizer_stepped(optimizer)
        self.assertEqual(steps.count, 30)

    def test_an_optimizer_that_was_left_behind(self):
        steps, first, second = Steps(), Optimizer(), Optimizer()
        for optimizer in [first] * 5 + [second] * 5 + [first] * 40:
            steps.optimizer_stepped(optimizer)
        self.assertEqual(steps.count, 50)

    def test_the_outer_loop_is_the_step(self):
        steps, encoder, decoder = Steps(), 1, 2
        boundaries = [[steps.module_called(key) for key in [encoder] + [decoder] * 30] for _ in range(6)]
        self.assertEqual(boundaries[-1], [True] + [False] * 30)


class Grouping(unittest.TestCase):
    def test_a_site_has_the_users_frames_and_one_of_a_package(self):
        def frames(*files):
            return [{"filename": file, "line": 1, "name": "f"} for file in files]

        bert, trainer = "/env/site-packages/models/bert.py", "/env/site-packages/models/trainer.py"
        table = SiteTable()
        table.add([(0, 512, frames("<frozen a>", bert, trainer, "train.py")), (512, 512, frames(bert, "train.py"))])
        table.add([(1024, 512, frames("hook.py", bert, "train.py")), (1536, 512, frames(bert, trainer))])
        sizes = {tuple(file for file, _, _ in stack): site.live_bytes for stack, site in table.sites.items()}
        self.assertEqual(sizes, {(bert, "train.py"): 1024, ("hook.py", "train.py"): 512, (bert, trainer): 512})


class FakeCard:
    index = peak_live_bytes = 0
    origin = type("Origin", (), {"allocator": "pytorch", "uuid": None, "cuda_index": 0})


class EverNewStacks:
    lines = since_ms = 0

    def snapshot(self):
        self.lines += 2000
        frames = ([{"filename": "a.py", "line": line, "name": "f"}] for line in range(self.lines - 2000, self.lines))
        blocks = [{"state": "active_allocated", "size": 512, "frames": each} for each in frames]
        return {"segments": [{"device": 0, "address": 0, "blocks": blocks}]}


class NoHolders:
    def name(self, sites):
        pass


class Bounds(unittest.TestCase):
    def test_nothing_is_kept_for_each_stack(self):
        lister = Lister(EverNewStacks(), NoHolders(), lists_peaks=False)
        tracemalloc.start()
        held = []
        for _ in range(12):
            list(lister.run("sample", [FakeCard], None))
            held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        # Under a byte for each of the 12,000 stacks in between.
        self.assertLess(min(held[9:]) - max(held[3:6]), 12_000)

    def test_nothing_is_kept_for_each_module(self):
        steps = Steps()
        for key in range(20_000):
            steps.module_called(key)
        self.assertLess(len(repr(vars(steps))), 150_000)

    def test_a_list_fits_in_a_line(self):
        for file, count in (("train.py", MOST_SITES), ("😀" * 200, 6)):
            messages = to_messages(Site(((file, 1, "f"),) * 32) for _ in range(100))
            self.assertEqual(len(messages), count)
            self.assertLess(len(json.dumps(messages)), MOST_LINE_BYTES)


unittest.main()
