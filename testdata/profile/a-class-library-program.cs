// enable: profile
// output: 4950 caught
var numbers = Enumerable.Range(0, 100).ToList();
try { Console.Write(numbers.Sum(n => n)); _ = numbers[100]; }
catch (ArgumentOutOfRangeException) { Console.WriteLine(" caught"); }
