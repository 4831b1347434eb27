package org.pgtandem.internal.source.decode;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/**
 * The ids of a transaction's subtransactions, at a bit each. They are kept in pages, because in a long transaction the
 * next one can come any number of other transactions later.
 */
final class XidSet {
    private static final int PAGE_BITS = 12;
    private static final int PLACE_IN_PAGE = (1 << PAGE_BITS) - 1;

    private final Map<Integer, BitSet> pages = new HashMap<>();

    void add(int xid) {
        pages.computeIfAbsent(xid >>> PAGE_BITS, unused -> new BitSet()).set(xid & PLACE_IN_PAGE);
    }

    void remove(int xid) {
        BitSet page = pages.get(xid >>> PAGE_BITS);
        if (page != null) {
            page.clear(xid & PLACE_IN_PAGE);
        }
    }

    boolean contains(int xid) {
        BitSet page = pages.get(xid >>> PAGE_BITS);
        return page != null && page.get(xid & PLACE_IN_PAGE);
    }

    /** Passes on all ids, in lists of about this size. The reader may remove those that it is given. */
    void inParts(int size, Consumer<List<Integer>> reader) {
        List<Integer> part = new ArrayList<>();
        pages.forEach((number, page) -> {
            page.stream().forEach(place -> part.add(number << PAGE_BITS | place));
            if (part.size() >= size) {
                reader.accept(part);
                part.clear();
            }
        });
        if (!part.isEmpty()) {
            reader.accept(part);
        }
    }
}
