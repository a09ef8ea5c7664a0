import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Virtual threads, which need Java 21. A static initialiser pins in every version.
 *
 * <p>"pinned": one sleeps, pinned, with a monitor that others want. "sleeper": the same with no
 * others. "unmounted": one sleeps off its carrier with a lock that a platform thread wants.
 * "exited": one ends with that lock. "healthy": many sleep and take the lock properly, among
 * collections. "slow": several sleep with the lock in turn, and a platform thread wants it too.
 * "no_carrier": two are pinned behind a lock that is free, but whose first in line is unmounted.
 * "no_carrier held": that one has the lock. With "spare", only one is pinned.
 */
final class Virtual {
    private static final double FOR_EVER = 3600;
    private static final Vault vault = new Vault();
    private static final Lock lock = new ReentrantLock();
    private static final CountDownLatch taken = new CountDownLatch(1);

    static final class Vault {}

    static final class Keeper { static final Object KEPT = keep(); }

    static final class Visitor { static final Object SEEN = visit(); }

    static final class FirstReport { static final Object SENT = report(); }

    static final class SecondReport { static final Object SENT = report(); }

    public static void main(String[] arguments) throws Exception {
        Workload.init(
                arguments, "pinned sleeper unmounted exited healthy slow no_carrier held spare");
        if (Workload.hasWord("no_carrier")) {
            takeUpCarriers();
        } else if (Workload.hasWord("healthy")) {
            for (int i = 0; i < 50; i++) {
                Workload.spawnVirtual("task-" + i, Virtual::behave);
            }
            Workload.spawn("collector", Virtual::collect);
        } else if (Workload.hasWord("slow")) {
            Lock fair = new ReentrantLock(true);
            for (int i = 0; i < 4; i++) {
                Workload.spawnVirtual("task-" + i, () -> dawdle(fair, 0.02));
            }
            Workload.spawn("platform", () -> dawdle(fair, 0));
        } else if (Workload.hasWord("pinned") || Workload.hasWord("sleeper")) {
            Workload.spawnVirtual("keeper", () -> Keeper.KEPT.hashCode());
            taken.await();
        } else {
            Workload.spawnVirtual("taker", Virtual::take);
            taken.await();
            Workload.spawn("platform", lock::lock);
        }
        if (Workload.hasWord("pinned")) {
            Workload.spawnVirtual("visitor", () -> Visitor.SEEN.hashCode());
            Workload.spawn("platform", Virtual::visit);
        }
        Workload.hang();
    }

    private static void takeUpCarriers() throws ReflectiveOperationException {
        Semaphore go = new Semaphore(0);
        if (!Workload.hasWord("held")) {
            lock.lock();
        }
        Workload.awaitBlocked(Workload.spawnVirtual("unmounted", () -> {
            lock.lock();
            go.acquire();
            lock.unlock();
        }));
        Workload.awaitBlocked(Workload.spawnVirtual("first", () -> FirstReport.SENT.hashCode()));
        if (Workload.hasWord("spare")) {
            return;
        }
        Workload.awaitBlocked(Workload.spawnVirtual("second", () -> SecondReport.SENT.hashCode()));
        go.release();
        if (!Workload.hasWord("held")) {
            lock.unlock();
        }
    }

    private static Object report() {
        lock.lock();
        lock.unlock();
        return lock;
    }

    private static Object keep() {
        synchronized (vault) {
            taken.countDown();
            Workload.sleepFor(FOR_EVER);
        }
        return vault;
    }

    private static Object visit() {
        synchronized (vault) {
            return vault;
        }
    }

    private static void take() {
        lock.lock();
        taken.countDown();
        Workload.sleepFor(Workload.hasWord("exited") ? 0 : FOR_EVER);
    }

    private static void dawdle(Lock turn, double seconds) {
        while (true) {
            turn.lock();
            Workload.sleepFor(seconds);
            turn.unlock();
        }
    }

    private static void collect() {
        while (true) {
            System.gc();
            Workload.sleepFor(1);
        }
    }

    private static void behave() {
        while (true) {
            lock.lock();
            lock.unlock();
            Workload.sleepFor(0.1);
        }
    }
}
