package org.pgtandem.internal.pg;

import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The current row of a result. Columns count from 1. */
public final class Row implements Fields {
    private final Side side;
    private final ResultSet results;

    Row(Side side, ResultSet results) {
        this.side = side;
        this.results = results;
    }

    @Override
    public @Nullable String textOrNull(int column) {
        try {
            return results.getString(column);
        } catch (SQLException failure) {
            throw new DatabaseException(side, failure);
        }
    }

    @Override
    public long number(int column) {
        return read(() -> results.getLong(column));
    }

    @Override
    public boolean flag(int column) {
        return read(() -> results.getBoolean(column));
    }

    public byte[] bytes(int column) {
        return read(() -> results.getBytes(column));
    }

    @Override
    public List<String> textArray(int column) {
        return read(() -> {
            java.sql.Array array = results.getArray(column);
            return array == null
                    ? List.of()
                    : Stream.of((Object[]) array.getArray())
                            .map(String::valueOf)
                            .toList();
        });
    }

    private <T> T read(PgConnection.Call<T> call) {
        try {
            return call.run();
        } catch (SQLException failure) {
            throw new DatabaseException(side, failure);
        }
    }
}
