// Arrays that callees fill and nobody keeps: the digits of numbers.
// args: 1
// output: 764160

using System;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

static class Work
{
    [System.Runtime.CompilerServices.MethodImpl(System.Runtime.CompilerServices.MethodImplOptions.NoInlining)]
    static int Split(int number, int[] digits)
    {
        int count = 0;
        for (; number > 0; number /= 10) digits[count++] = number % 10;
        return count;
    }

    static bool IsPalindrome(int number)
    {
        var digits = new int[10];
        for (int low = 0, high = Split(number, digits) - 1; low < high; low++, high--)
            if (digits[low] != digits[high]) return false;
        return true;
    }

    public static long Run(int scale)
    {
        long total = 0;
        for (int number = 0; number < 12_000 * scale; number++)
            if (IsPalindrome(number)) total += number;
        return total;
    }
}
