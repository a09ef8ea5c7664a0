import java.util.ArrayList;
import java.util.List;

/**
 * Two threads check one class against two interfaces in turn (JDK-8180450).
 *
 * <pre>
 * reader  only one does, and another checks it against an interface that it lacks
 * alone   only one does
 * dense   they do little else, which matters in the interpreter
 * many    they check sixteen classes, none of which costs much by itself
 * fixed    they check for the class itself: the healthy twin
 * absent  they check only against the interface that it lacks, which is slow but writes nothing
 * </pre>
 */
final class Pollution {
    private static final int BATCH = 10_000;
    private static final Object[] items = new Object[16];
    private static volatile long sink;

    interface Priced {}

    interface Taxed {}

    interface Returnable {}

    static final class Order implements Priced, Taxed {}

    abstract static class Goods implements Priced, Taxed {}

    static final class Voucher implements Priced {}

    static final class Stamp implements Taxed {}

    static final class Parcel implements Returnable {}

    static boolean price(Object item) {
        return item instanceof Priced;
    }

    static boolean tax(Object item) {
        return item instanceof Taxed;
    }

    static boolean isReturnable(Object item) {
        return item instanceof Returnable;
    }

    static boolean isOrder(Object item) {
        return item instanceof Order;
    }

    static long checkOut(Object[] basket, int count) {
        long total = 0;
        for (int i = 0; i < count; i++) {
            Object item = basket[i & 15];
            total += (price(item) ? 1 : 0) + (tax(item) ? 2 : 0);
        }
        return total;
    }

    static long checkOutDensely(Object item, int count) {
        boolean fits = false;
        for (int i = 0; i < count; i++) {
            fits = item instanceof Priced & item instanceof Taxed & item instanceof Priced
                    & item instanceof Taxed & item instanceof Priced & item instanceof Taxed;
        }
        return fits ? 1 : 0;
    }

    static long checkOutFixed(Object[] basket, int count) {
        long total = 0;
        for (int i = 0; i < count; i++) {
            Object item = basket[i & 15];
            total += isOrder(item) ? 3 : (price(item) ? 1 : 0) + (tax(item) ? 2 : 0);
        }
        return total;
    }

    static long audit(Object[] basket, int count) {
        long total = 0;
        for (int i = 0; i < count; i++) {
            total += isReturnable(basket[i & 15]) ? 1 : 0;
        }
        return total;
    }

    /** Returns a basket of orders, once the checks have seen too many classes to be folded away. */
    static Object[] pollute() {
        Object[] mixed = new Object[items.length];
        for (int i = 0; i < items.length; i++) {
            Object[] kinds = {new Order(), new Voucher(), new Stamp(), new Parcel()};
            mixed[i] = kinds[i % kinds.length];
            items[i] = kinds[0];
        }
        for (int i = 0; i < 2_000; i++) {
            sink += checkOut(mixed, 16) + checkOutFixed(mixed, 16) + audit(mixed, 16);
        }
        return items;
    }

    private static void fillWithGoods() {
        Object[] goods = {new Goods(){}, new Goods(){}, new Goods(){}, new Goods(){}, new Goods(){},
                new Goods(){}, new Goods(){}, new Goods(){}, new Goods(){}, new Goods(){},
                new Goods(){}, new Goods(){}, new Goods(){}, new Goods(){}, new Goods(){},
                new Goods(){}};
        System.arraycopy(goods, 0, items, 0, items.length);
    }

    private static void work(boolean audits) {
        boolean isFixed = Workload.hasWord("fixed");
        boolean isDense = Workload.hasWord("dense");
        long total = 0;
        while (Workload.running()) {
            total += audits   ? audit(items, BATCH)
                    : isDense ? checkOutDensely(items[0], BATCH)
                    : isFixed ? checkOutFixed(items, BATCH)
                              : checkOut(items, BATCH);
        }
        sink = total;
    }

    public static void main(String[] arguments) throws Exception {
        Workload.init(arguments, "reader alone dense many fixed absent");
        pollute();
        if (Workload.hasWord("many")) {
            fillWithGoods();
        }
        Workload.start();
        List<Thread> threads = new ArrayList<>();
        threads.add(Workload.spawn("cashier-1", () -> work(Workload.hasWord("absent"))));
        if (Workload.hasWord("reader")) {
            threads.add(Workload.spawn("auditor", () -> work(true)));
        } else if (!Workload.hasWord("alone")) {
            threads.add(Workload.spawn("cashier-2", () -> work(Workload.hasWord("absent"))));
        }
        Workload.joinAll(threads);
        Workload.finish();
    }
}
