import java.util.stream.IntStream;

/** The Benchmarks Game's binary-trees. A node takes 24 bytes with compressed pointers. */
final class BinaryTrees {
    private static final int MIN_DEPTH = 4;

    private record Node(Node left, Node right) {
        int check() {
            return left == null ? 1 : 1 + left.check() + right.check();
        }
    }

    private static Node build(int depth) {
        if (depth == 0) {
            return new Node(null, null);
        }
        Node left = build(depth - 1);
        Node right = build(depth - 1);
        return new Node(left, right);
    }

    /** A parallel stream runs in the pool of the thread that starts it. */
    private static long checkMany(int depth, int trees) {
        return IntStream.range(0, trees).parallel().mapToLong(i -> build(depth).check()).sum();
    }

    static void run(Suite suite, int maxDepth) {
        suite.add(build(maxDepth + 1).check());
        Node longLived = build(maxDepth);
        for (int depth = MIN_DEPTH; depth <= maxDepth; depth += 2) {
            suite.add(checkMany(depth, 1 << (maxDepth - depth + MIN_DEPTH)));
        }
        suite.add(longLived.check());
    }
}
