/** The persistent AVL tree of the examples, with unboxed keys and values. Null is the empty map. */
final class AvlMap {
    private record Node(Node left, long key, long value, Node right, int height) {}

    private static int height(Node map) {
        return map == null ? 0 : map.height;
    }

    /** A node with the key and the value of {@code entry}. */
    private static Node node(Node left, Node entry, Node right) {
        int height = 1 + Math.max(height(left), height(right));
        return new Node(left, entry.key, entry.value, right, height);
    }

    private static Node balance(Node left, Node entry, Node right) {
        int skew = height(left) - height(right);
        if (skew > 1) {
            Node inner = left.right;
            if (height(inner) <= height(left.left)) {
                return node(left.left, left, node(inner, entry, right));
            }
            return node(node(left.left, left, inner.left), inner, node(inner.right, entry, right));
        }
        if (skew < -1) {
            Node inner = right.left;
            Node outer = right.right;
            if (height(inner) <= height(outer)) {
                return node(node(left, entry, inner), right, outer);
            }
            return node(node(left, entry, inner.left), inner, node(inner.right, right, outer));
        }
        return node(left, entry, right);
    }

    private static Node insert(Node map, long key, long value) {
        if (map == null) {
            return new Node(null, key, value, null, 1);
        }
        if (key == map.key) {
            return new Node(map.left, key, value, map.right, map.height);
        }
        return key < map.key
                ? balance(insert(map.left, key, value), map, map.right)
                : balance(map.left, map, insert(map.right, key, value));
    }

    /** If the map has no such key, nothing is allocated. */
    private static Node remove(Node map, long key) {
        if (map == null) {
            return null;
        }
        if (key < map.key) {
            Node left = remove(map.left, key);
            return left == map.left ? map : balance(left, map, map.right);
        }
        if (key > map.key) {
            Node right = remove(map.right, key);
            return right == map.right ? map : balance(map.left, map, right);
        }
        if (map.right == null) {
            return map.left;
        }
        Node first = map.right;
        while (first.left != null) {
            first = first.left;
        }
        return balance(map.left, first, removeFirst(map.right));
    }

    private static Node removeFirst(Node map) {
        return map.left == null ? map.right : balance(removeFirst(map.left), map, map.right);
    }

    private static void check(Suite suite, Node map) {
        if (map != null) {
            check(suite, map.left);
            suite.add(map.key);
            suite.add(map.value);
            check(suite, map.right);
        }
    }

    static void run(Suite suite, long updates) {
        Node map = null;
        for (long step = 0; step < updates; step++) {
            long bits = Suite.random(step);
            long key = (bits >>> 2) % (updates / 15);
            map = (bits & 3) != 0 ? insert(map, key, step) : remove(map, key);
        }
        Node last = map;
        suite.aside(() -> check(suite, last));
    }
}
