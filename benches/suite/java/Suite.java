import java.util.Locale;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.function.LongConsumer;

/** Runs one program, and prints its seconds and its checksum, by the rules of src/lib.rs. */
final class Suite {
    private long checksum;
    private long nanosAside;

    /** The number at {@code index} in the examples' SplitMix64 stream. */
    static long random(long index) {
        long z = 42 + (index + 1) * 0x9e3779b97f4a7c15L;
        z = (z ^ (z >>> 30)) * 0xbf58476d1ce4e5b9L;
        z = (z ^ (z >>> 27)) * 0x94d049bb133111ebL;
        return z ^ (z >>> 31);
    }

    /** Appends a number to the checksum. */
    void add(long number) {
        checksum = (Long.rotateLeft(checksum, 5) ^ number) * 0x9e3779b97f4a7c15L;
    }

    /** Stops the clock to make an input or to check a result. */
    void aside(Runnable chore) {
        long start = System.nanoTime();
        chore.run();
        nanosAside += System.nanoTime() - start;
    }

    private void report(LongConsumer work, double size) {
        long start = System.nanoTime();
        work.accept(Math.round(size));
        double seconds = (System.nanoTime() - start - nanosAside) / 1e9;
        System.out.printf(Locale.ROOT, "%.6f %016x%n", seconds, checksum);
    }

    private void run(String program, double scale) {
        double levels = Math.log(scale) / Math.log(2);
        switch (program) {
            case "binary-trees" -> report(n -> BinaryTrees.run(this, (int) n), 21 + levels);
            case "merge-sort" -> report(n -> MergeSort.run(this, (int) n), 5e6 * scale);
            case "map" -> report(n -> AvlMap.run(this, n), 20e6 * scale);
            case "tree" -> report(n -> Tree.run(this, (int) n), 23 + levels);
            default -> throw new IllegalArgumentException(program + " is not written in Java");
        }
    }

    public static void main(String[] args) throws ExecutionException, InterruptedException {
        if (args.length != 3) {
            System.err.println("usage: java Suite PROGRAM THREADS SCALE");
            System.exit(2);
        }
        int threads = Integer.parseInt(args[1]);
        // By default a pool adds spare threads while others wait at a join.
        var pool = new ForkJoinPool(threads, ForkJoinPool.defaultForkJoinWorkerThreadFactory,
                null, false, threads, threads, 1, full -> true, 1, TimeUnit.MINUTES);
        var done = new FutureTask<Void>(
                () -> new Suite().run(args[0], Double.parseDouble(args[2])), null);
        // Waiting for a ForkJoinTask instead could make this thread one more worker.
        pool.execute(done);
        done.get();
    }
}
