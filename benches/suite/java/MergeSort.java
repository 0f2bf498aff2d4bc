import java.util.Arrays;
import java.util.concurrent.RecursiveAction;
import java.util.concurrent.RecursiveTask;

/** The functional merge sort: each call returns a new array, and merges in parallel. */
@SuppressWarnings("serial") // Tasks are Serializable, but these are never serialized.
final class MergeSort extends RecursiveTask<long[]> {
    private static final int GRAIN = 2048;

    private final Span items;

    private MergeSort(Span items) {
        this.items = items;
    }

    private record Span(long[] array, int from, int to) {
        Span(long[] array) {
            this(array, 0, array.length);
        }

        int length() {
            return to - from;
        }

        Span before(int index) {
            return new Span(array, from, index);
        }

        Span after(int index) {
            return new Span(array, index, to);
        }
    }

    @Override
    protected long[] compute() {
        if (items.length() <= GRAIN) {
            long[] sorted = Arrays.copyOfRange(items.array, items.from, items.to);
            Arrays.sort(sorted);
            return sorted;
        }
        int middle = items.from + items.length() / 2;
        var second = new MergeSort(items.after(middle)).fork();
        long[] left = new MergeSort(items.before(middle)).compute();
        long[] right = second.join();
        long[] merged = new long[items.length()];
        new Merge(new Span(left), new Span(right), merged, 0).compute();
        return merged;
    }

    private static final class Merge extends RecursiveAction {
        private final Span longer;
        private final Span shorter;
        private final long[] out;
        private final int at;

        Merge(Span a, Span b, long[] out, int at) {
            this.longer = a.length() >= b.length() ? a : b;
            this.shorter = a.length() >= b.length() ? b : a;
            this.out = out;
            this.at = at;
        }

        @Override
        protected void compute() {
            if (longer.length() + shorter.length() <= GRAIN) {
                inSequence();
                return;
            }
            int i = longer.from + longer.length() / 2;
            int j = Arrays.binarySearch(shorter.array, shorter.from, shorter.to, longer.array[i]);
            j = j < 0 ? -j - 1 : j;
            int middle = at + (i - longer.from) + (j - shorter.from);
            var high = new Merge(longer.after(i), shorter.after(j), out, middle).fork();
            new Merge(longer.before(i), shorter.before(j), out, at).compute();
            high.join();
        }

        /** It has no branch on the data, as in Rust. The numbers have 63 bits, so their difference fits. */
        private void inSequence() {
            long[] a = longer.array;
            long[] b = shorter.array;
            int i = longer.from;
            int j = shorter.from;
            int k = at;
            while (i < longer.to && j < shorter.to) {
                long x = a[i];
                long difference = b[j] - x;
                long fromB = difference >> 63;
                out[k++] = x + (difference & fromB);
                i += 1 + (int) fromB;
                j -= (int) fromB;
            }
            System.arraycopy(a, i, out, k, longer.to - i);
            System.arraycopy(b, j, out, k, shorter.to - j);
        }
    }

    static void run(Suite suite, int length) {
        long[][] input = new long[1][];
        suite.aside(() -> {
            input[0] = new long[length];
            Arrays.setAll(input[0], index -> Suite.random(index) >>> 1);
        });
        long[] sorted = new MergeSort(new Span(input[0])).compute();
        suite.aside(() -> Arrays.stream(sorted).forEach(suite::add));
    }
}
