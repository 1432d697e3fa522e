"""What goes wrong. Those in the table are steps, which a thread repeats."""

from tests.soak import processes

HOUR, DAY = 3600, 86_400
JUMPS = (30, HOUR, 2 * DAY, 40 * DAY, 400 * DAY)


def kill_a_service(world, random):
    machine = random.choice([machine for machine in world.machines if not machine.is_steady])
    for pid in machine.services():
        processes.kill(pid)
        world.journal.count("services killed")


def kill_a_model(world, random):
    """The child in which a service or an MCP server runs its embedding model."""
    if running := [pid for pid, words in processes.living().items() if "embedder_main" in words]:
        processes.kill(random.choice(running))
        world.journal.count("models killed")


def doom(world, random):
    """Late in a command's life, since the early part only loads code."""
    return random.uniform(0.6, 1.0) if random.random() < 0.35 and not world.calm.is_set() else None


def kill_an_mcp_server(world, random):
    if running := [p for m in world.machines for p in m.running.copy() if p.args[-1] == "mcp"]:
        random.choice(running).kill()
        world.journal.count("MCP servers killed")


def kill_the_relay(world, random):
    world.relay.kill()
    world.relay.wait()
    world.journal.count("relays killed")
    world.calm.wait(random.uniform(0, 6))
    world.start_relay()


def fill_a_disk(world, random):
    disk = random.choice([*world.machines, world.server]).disk
    disk.fill(leaving=random.choice((0, 0, 20_000, 300_000)))
    world.journal.count("disks filled")
    world.calm.wait(random.uniform(1, 12))
    disk.free()


def set_a_clock(world, random):
    clock = random.choice([*world.machines, world.server]).clock
    clock.set(random.choice((-1, 1)) * random.choice(JUMPS))
    world.calm.wait(random.uniform(2, 15))
    clock.set(0)
    world.journal.count("clocks set and set back")


EVERY_SECONDS = {
    kill_a_service: 12,
    kill_a_model: 20,
    kill_an_mcp_server: 25,
    kill_the_relay: 25,
    fill_a_disk: 10,
    set_a_clock: 3,
}
