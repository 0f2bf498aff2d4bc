import java.util.concurrent.RecursiveAction;

/** A tree that is built, and then summed, with a fork at every node. */
@SuppressWarnings("serial") // Tasks are Serializable, but these are never serialized.
final class Tree {
    private record Node(long value, Node left, Node right) {}

    private abstract static class Fork extends RecursiveAction {
        /** Taking back a task that nobody has stolen is cheaper than joining it. */
        final void finish() {
            if (tryUnfork()) {
                compute();
            } else {
                join();
            }
        }
    }

    private static final class Build extends Fork {
        private final int depth;
        private final long index;
        private Node result;

        Build(int depth, long index) {
            this.depth = depth;
            this.index = index;
        }

        @Override
        protected void compute() {
            result = build(depth, index);
        }
    }

    private static final class Sum extends Fork {
        private final Node tree;
        private long result;

        Sum(Node tree) {
            this.tree = tree;
        }

        @Override
        protected void compute() {
            result = sum(tree);
        }
    }

    private static Node build(int depth, long index) {
        if (depth == 0) {
            return new Node(Suite.random(index), null, null);
        }
        var right = new Build(depth - 1, 2 * index + 1);
        right.fork();
        Node left = build(depth - 1, 2 * index);
        right.finish();
        return new Node(Suite.random(index), left, right.result);
    }

    private static long sum(Node tree) {
        if (tree.left == null) {
            return tree.value;
        }
        var right = new Sum(tree.right);
        right.fork();
        long left = sum(tree.left);
        right.finish();
        return tree.value + left + right.result;
    }

    static void run(Suite suite, int depth) {
        suite.add(sum(build(depth, 1)));
    }
}
