// Each container is flattened, and used in the ways that could tell.
// without-each: sroa, stack-alloc, inline, type-flow
// remark: `Item[]` holds each `Item` inline, with a null flag
// remark: `Owner.Part` holds each `Part` inline, without a null flag
// remark: `Tile[,]` holds each `Tile` inline
// output: 3544
// output: 7
// output: 203
// output: null
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

class Item { public string Name; public int Count; }
class Part { public long Weight; public int[] Marks; }
class Owner
{
    public readonly Part Part;
    [MethodImpl(MethodImplOptions.NoInlining)]
    public Owner(int weight) => Part = new Part { Weight = weight, Marks = new int[weight] };
}
class Tile { public byte Height; }

static class Program
{
    static Owner[] owners;
    static Tile[,] tiles;

    static void Main()
    {
        var items = new List<Item>();
        for (int i = 0; i < 50; i++)
            items.Add(i == 7 ? null : new Item { Name = "item" + i, Count = i });
        items[20].Count += items[49].Count;
        items[3] = null;
        int total = 0;
        foreach (Item item in items)
            total += item is null ? 1000 : item.Count + item.Name.Length;
        Console.WriteLine(total);

        owners = [new Owner(1), new Owner(2), null];
        owners[2] = owners[0];
        owners[2].Part.Marks[0] = 5;
        Console.WriteLine(owners[0].Part.Marks[0] + owners[1].Part.Weight);

        tiles = new Tile[2, 3];
        tiles[1, 2] = new Tile();
        tiles[1, 2].Height = 200;
        Console.WriteLine(tiles[1, 2].Height + tiles.GetLength(1));
        try { tiles[0, 0].Height = 1; }
        catch (NullReferenceException) { Console.WriteLine("null"); }
    }
}
