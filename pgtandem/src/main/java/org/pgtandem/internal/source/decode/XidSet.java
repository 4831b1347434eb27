package org.pgtandem.internal.source.decode;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/**
 * A set of subtransaction ids, at one bit each. The bits are stored in sparse pages, because in a long transaction any
 * number of other transaction ids can lie between two of its subtransactions.
 */
final class XidSet {
    private static final int PAGE_BITS = 12;
    private static final int OFFSET_MASK = (1 << PAGE_BITS) - 1;

    private final Map<Integer, BitSet> pages = new HashMap<>();

    void add(int xid) {
        pages.computeIfAbsent(xid >>> PAGE_BITS, unused -> new BitSet()).set(xid & OFFSET_MASK);
    }

    void remove(int xid) {
        BitSet page = pages.get(xid >>> PAGE_BITS);
        if (page != null) {
            page.clear(xid & OFFSET_MASK);
        }
    }

    boolean contains(int xid) {
        BitSet page = pages.get(xid >>> PAGE_BITS);
        return page != null && page.get(xid & OFFSET_MASK);
    }

    /**
     * Passes all ids to the reader, in lists of about this size. The reader may remove the ids that it is given from
     * the set.
     */
    void forEachBatch(int size, Consumer<List<Integer>> reader) {
        List<Integer> part = new ArrayList<>();
        pages.forEach((number, page) -> {
            page.stream().forEach(offset -> part.add(number << PAGE_BITS | offset));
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
